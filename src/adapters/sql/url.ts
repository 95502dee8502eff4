/** What the URLs of all databases share: their parts as named settings, each of them honoured or refused. */
import { readFileSync } from "node:fs"
import { unescape } from "node:querystring"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Struct from "effect/Struct"
import type { StoreError } from "../../ports/store/task-store.ts"
import { errorMessage } from "../../support/text.ts"
import { refusal } from "./failures.ts"

export interface ServerOptions {
  /** As `psql` or `mysql` would take it. A parameter that the store cannot honour stops it from opening. */
  readonly url: string | Redacted.Redacted
  /** 10 unless given. */
  readonly maxConnections?: number | undefined
}

export type Setting = readonly [name: string, value: string]

/** To the databases' own clients a `+` is itself, where `URLSearchParams` would read a space. */
export const parametersIn = (query: string): Array<Setting> =>
  Array.from(new URLSearchParams(query.replaceAll("+", "%2B")))

const noHost = "no-host.invalid"

/** The parts that are present, as `host`, `port`, `user`, `password` and `dbname`, and then the parameters. */
export const parseUrl = (given: ServerOptions["url"]): Effect.Effect<Array<Setting>, StoreError> => {
  const text = typeof given === "string" ? given : Redacted.value(given)
  // A socket's URL may have a user or a port and no host, which `URL` does not allow.
  const url = URL.parse(text.replace(/^[^/]*\/\/(?:[^/?#]*@)?(?=(?::\d*)?(?:[/?]|$))/, `$&${noHost}`))
  // A `/`, `?` or `#` in a password moves the rest of it into the host or path, which drivers quote in their errors.
  const hasStrayAt = text.replace(/[?&](?:user|password)=[^&]*/g, "").includes("@") && !url?.username
  if (!url || url.hash !== "" || (hasStrayAt && url.password === "")) {
    return Effect.fail(
      refusal("its URL is malformed (name one host, and in a password percent-encode any of / ? # @ %)")
    )
  }
  const parts = Object.entries({
    host: url.hostname === noHost ? "" : url.hostname.replace(/^\[(.*)\]$/, "$1"),
    port: url.port,
    user: url.username,
    password: url.password,
    dbname: url.pathname.slice(1)
  }).flatMap(([name, value]): Array<Setting> => (value === "" ? [] : [[name, unescape(value)]]))
  return Effect.succeed([...parts, ...parametersIn(url.search)])
}

/** Clients disagree on spelling: `ssl-mode`, `sslMode` and `sslmode` are one name. */
export const plainName = (name: string) => name.toLowerCase().replaceAll(/[-_]/g, "")

export const anything = /^/
export const digits = /^\d+$/
export const oneOf = (...values: ReadonlyArray<string>) => new RegExp(`^(?:${values.join("|")})$`, "i")
export const trueOrFalse = oneOf("true", "false", "1", "0")
export const isTrue = (value: string | undefined) => oneOf("true", "1").test(value ?? "")

/**
 * The last value of each setting. `honoured` has the values that each may take, and any other setting or value
 * is refused by name. `nameOf` gives the name under which `honoured` has a setting.
 */
export const honour = Effect.fnUntraced(function* <Name extends string>(
  honoured: Record<Name, RegExp>,
  given: ReadonlyArray<Setting>,
  nameOf: (spelling: string) => string = plainName
) {
  const settings = new Map<Name, string>()
  for (const [name, [spelling, value]] of new Map(given.map((one) => [nameOf(one[0]), one]))) {
    const known = Struct.keys(honoured).find((key) => plainName(key) === name)
    if (known === undefined) return yield* refusal(`the setting ${JSON.stringify(spelling)} is not supported`)
    if (!honoured[known].test(value)) return yield* refusal(`this value of ${spelling} is not supported`)
    settings.set(known, value)
  }
  return settings
})

/** The content of the file that a setting names, if it names one. */
export const fileOf = (name: string, path: string | undefined) =>
  Effect.try({
    try: () => (path ? readFileSync(path, "utf8") : undefined),
    catch: (error) => refusal(`${name} cannot be read: ${errorMessage(error)}`)
  })

/** Node's words for a certificate that no known authority has signed. */
export const isUnknownAuthority = (message: string) =>
  /self.signed certificate|unable to (?:verify the first|get (?:local )?issuer) certificate/.test(message)
