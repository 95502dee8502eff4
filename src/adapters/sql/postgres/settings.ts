/** A PostgreSQL URL, the `PG*` variables and the files in the user's home, read as libpq reads them. */
import { existsSync, statSync } from "node:fs"
import { homedir, userInfo } from "node:os"
import { join } from "node:path"
import type { ConnectionOptions } from "node:tls"
import type { PgPoolConfig } from "@effect/sql-pg/PgClient"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { refusal } from "../failures.ts"
import {
  anything,
  digits,
  fileOf,
  honour,
  isTrue,
  oneOf,
  parseUrl,
  plainName,
  type ServerOptions,
  type Setting,
  trueOrFalse
} from "../url.ts"

const honoured = {
  host: /^[^,]*$/,
  port: /^\d*$/,
  dbname: anything,
  user: anything,
  password: anything,
  passfile: anything,
  options: anything,
  application_name: anything,
  fallback_application_name: anything,
  connect_timeout: digits,
  keepalives: oneOf("0", "1"),
  keepalives_idle: digits,
  client_encoding: oneOf("utf-?8", "unicode", "auto"),
  target_session_attrs: oneOf("any", "read-write", "primary"),
  sslmode: oneOf("disable", "allow", "prefer", "require", "verify-ca", "verify-full", "no-verify"),
  sslrootcert: anything,
  sslcert: anything,
  sslkey: anything,
  sslpassword: anything,
  sslcrl: anything,
  sslsni: oneOf("1"),
  sslnegotiation: oneOf("postgres"),
  channel_binding: oneOf("disable", "prefer", "require"),
  gssencmode: oneOf("disable", "prefer"),
  // The rest are not libpq's, but hosts put them in the URLs that they hand out.
  schema: /./,
  pooler: trueOrFalse,
  connection_limit: /^[1-9]\d*$/,
  pool_timeout: digits,
  uselibpqcompat: trueOrFalse,
  // Supabase's label for where a URL came from.
  supa: anything
}

type Settings = ReadonlyMap<keyof typeof honoured, string>

/** All of libpq's variables that say where or how safely to connect, so that none is passed over in silence. */
const variables =
  `PGHOST PGHOSTADDR PGPORT PGDATABASE PGUSER PGPASSWORD PGPASSFILE PGSERVICE PGOPTIONS PGAPPNAME
  PGCONNECT_TIMEOUT PGTARGETSESSIONATTRS PGREQUIRESSL PGSSLMODE PGSSLROOTCERT PGSSLCERT PGSSLKEY PGSSLCERTMODE PGSSLCRL
  PGSSLCRLDIR PGSSLSNI PGSSLNEGOTIATION PGSSLMINPROTOCOLVERSION PGSSLMAXPROTOCOLVERSION PGCHANNELBINDING PGGSSENCMODE
  PGREQUIREAUTH PGREQUIREPEER`.split(/\s+/)

const synonyms = new Map([
  ["database", "dbname"],
  ["appname", "applicationname"],
  ["pgbouncer", "pooler"],
  ["ssl", "sslmode"],
  ["requiressl", "sslmode"]
])

const nameOf = (spelling: string) => {
  const name = plainName(spelling.replace(/^PG/, ""))
  return synonyms.get(name) ?? name
}

/** `ssl=true` is libpq's other way to write `sslmode=require`. */
const withSslMode = ([name, value]: Setting): Setting =>
  nameOf(name) === "sslmode" && trueOrFalse.test(value)
    ? [name, isTrue(value) ? "require" : plainName(name) === "ssl" ? "disable" : "prefer"]
    : [name, value]

const ifExists = (path: string) => (existsSync(path) ? path : undefined)

/** Unlike libpq, `require` checks the certificate and its name: TLS with a stranger keeps nothing secret. */
const tlsOf = Effect.fnUntraced(function* (settings: Settings) {
  const mustBind = settings.get("channel_binding")?.toLowerCase() === "require"
  const isAskedFor = mustBind || settings.has("sslrootcert") || settings.has("sslcert")
  const mode = settings.get("sslmode")?.toLowerCase() ?? (isAskedFor ? "require" : "prefer")
  // The driver cannot bind a password to the channel. Checking whose channel it is keeps out the same impostor.
  if (mustBind && ["disable", "no-verify"].includes(mode))
    return yield* refusal(
      `channel_binding=require needs a checked certificate, which sslmode=${mode} forbids`
    )
  if (mode === "disable") return undefined

  const read = (name: "sslrootcert" | "sslcert" | "sslkey" | "sslcrl", usual: string) =>
    fileOf(name, settings.get(name) ?? ifExists(join(homedir(), ".postgresql", usual)))
  const ca = settings.get("sslrootcert") === "system" ? undefined : yield* read("sslrootcert", "root.crt")
  const isOptional = !mustBind && ["allow", "prefer"].includes(mode)
  const isLax = !mustBind && (isOptional || (mode === "require" && isTrue(settings.get("uselibpqcompat"))))
  // A public authority signs for anyone, so only an authority of one's own can stand in for the name.
  const skipsName = ca !== undefined && (isLax || (mode === "verify-ca" && !mustBind))
  const options: ConnectionOptions = {
    ca,
    cert: yield* read("sslcert", "postgresql.crt"),
    key: yield* read("sslkey", "postgresql.key"),
    crl: yield* read("sslcrl", "root.crl"),
    passphrase: settings.get("sslpassword"),
    rejectUnauthorized: !(mode === "no-verify" || (isLax && ca === undefined)),
    ...(skipsName && { checkServerIdentity: () => undefined })
  }
  return { options, isOptional }
})

/** A line is `host:port:database:user:password`. Like libpq, this passes over a file that others can read. */
const passwordIn = Effect.fnUntraced(function* (path: string, wanted: ReadonlyArray<string>) {
  if (!existsSync(path) || (process.platform !== "win32" && statSync(path).mode & 0o077)) return undefined
  return (yield* fileOf("passfile", path))
    ?.split(/\r?\n/)
    .map((line) => line.match(/(?:\\.|[^:\\])+/g)?.map((field) => field.replaceAll(/\\(.)/g, "$1")) ?? [])
    .find((fields) => wanted.every((value, index) => fields[index] === "*" || fields[index] === value))?.[4]
})

export interface PostgresSettings {
  readonly connection: PgPoolConfig
  /** Plain text will do if the server takes no TLS. */
  readonly isTlsOptional: boolean
  readonly needsPrimary: boolean
  readonly schema: string | undefined
  readonly pooler: boolean | undefined
}

export const readSettings = Effect.fnUntraced(function* ({ url, maxConnections }: ServerOptions) {
  const fromEnvironment = variables.flatMap((name): Array<Setting> => {
    const value = process.env[name]
    return value ? [[name, value]] : []
  })
  const fromUrl = yield* parseUrl(url)
  // The last value counts, but `ssl=false` does not take back an `sslmode`.
  const isWeak = ([name, value]: Setting) => name === "ssl" && !isTrue(value)
  const given = [...fromEnvironment, ...fromUrl.filter(isWeak), ...fromUrl.filter((one) => !isWeak(one))]
  const settings: Settings = yield* honour(honoured, given.map(withSslMode), nameOf)
  const number = (name: keyof typeof honoured) =>
    settings.get(name) ? Number(settings.get(name)) : undefined
  const timeout = (name: keyof typeof honoured) =>
    settings.has(name) ? Duration.seconds(number(name) || Infinity) : undefined

  const port = number("port") ?? 5432
  const usualSockets = "/var/run/postgresql"
  const host =
    settings.get("host") || (existsSync(`${usualSockets}/.s.PGSQL.${port}`) ? usualSockets : "localhost")
  const isSocket = host.startsWith("/")
  const username = settings.get("user") || userInfo().username
  const database = settings.get("dbname") || username
  const passfile = settings.get("passfile") ?? join(homedir(), ".pgpass")
  const password =
    settings.get("password") ||
    (yield* passwordIn(passfile, [host === usualSockets ? "localhost" : host, `${port}`, database, username]))
  // PostgreSQL speaks no TLS on a socket, which never leaves the machine.
  const tls = isSocket ? undefined : yield* tlsOf(settings)

  return {
    connection: {
      host,
      port,
      database,
      username,
      password: password === undefined ? undefined : Redacted.make(password),
      ssl: tls?.options ?? false,
      applicationName:
        settings.get("application_name") ?? settings.get("fallback_application_name") ?? "a2a-ledger",
      // `URLSearchParams` writes the spaces between options as `+`.
      startupOptions: settings.get("options")?.replaceAll(/(?<=-c)\+|\+(?=-[c-])/g, " "),
      connectTimeout: timeout("connect_timeout"),
      acquireTimeout: timeout("pool_timeout"),
      keepAlive: number("keepalives") === 0 ? undefined : Duration.seconds(number("keepalives_idle") || 10),
      maxConnections: maxConnections ?? number("connection_limit")
    },
    isTlsOptional: tls?.isOptional ?? false,
    needsPrimary: (settings.get("target_session_attrs")?.toLowerCase() ?? "any") !== "any",
    schema: settings.get("schema"),
    pooler: settings.has("pooler") ? isTrue(settings.get("pooler")) : undefined
  } satisfies PostgresSettings
})
