/** The file of a SQLite store: which one a URL means, whether it is ours, and who may read it. */
import { accessSync, chmodSync, constants, existsSync, realpathSync, statSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { unescape } from "node:querystring"
import { pathToFileURL } from "node:url"
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Effect from "effect/Effect"
import { refusal } from "../failures.ts"
import { inspect, schemaFormat } from "../migrations.ts"
import { databaseOf, type SqlStoreOptions } from "../store.ts"
import { honour, parametersIn } from "../url.ts"
import { sqlite } from "./dialect.ts"

export interface FileOptions extends SqlStoreOptions {
  /** The file may hold an app's own tables already. Otherwise one that does is refused, as a likely mistake. */
  readonly shared?: boolean | undefined
}

/** `sqlite:FILE`, or with SQLite's own `mode`: `rwc` creates the file, `rw` does not, and `ro` only reads. */
export const readFileUrl = Effect.fnUntraced(function* (url: string, options: SqlStoreOptions) {
  const whole = url.replace(/^sqlite:(?:\/\/)?/, "")
  const [, path = "", query = ""] = /^([^?]*)\??(.*)$/s.exec(whole) ?? []
  if (whole !== path && existsSync(whole))
    return yield* refusal(
      `Cannot use ${path}: there is a file named ${whole}. Rename it, with its -wal and -shm`
    )
  const parameters = yield* honour(
    { mode: /^(?:rwc|rw|ro)$/, shared: /^(?:true|false)$/ },
    parametersIn(query)
  ).pipe(Effect.mapError(({ message }) => refusal(`Cannot use ${path}: ${message}`)))
  const mode = parameters.get("mode")
  const access =
    mode === "ro" || options.access === "read" ? "read" : mode === "rw" ? "write" : options.access
  const filename = path.startsWith("file:") ? unescape(path.replace(/^file:(?:\/\/)?/, "")) : path
  return {
    ...options,
    filename,
    access,
    shared: parameters.get("shared") === "true"
  } satisfies FileOptions & { filename: string }
})

const withSideFiles = (file: string) => [file, `${file}-wal`, `${file}-shm`]

/** One that is someone else's was opened to us on purpose. */
const closeToOthers = (file: string) => {
  const stats = statSync(file, { throwIfNoEntry: false })
  if (stats && [0, stats.uid].includes(process.getuid?.() ?? -1)) chmodSync(file, stats.mode & 0o700)
}

/**
 * Even a reader makes side files. Where it may not, and there are none, no process has the store open and the file
 * is all of it: SQLite reads that if it is told that nothing will change.
 */
const forReading = (file: string) =>
  Effect.try(() => accessSync(dirname(file), constants.W_OK)).pipe(
    Effect.match({
      onSuccess: () => file,
      onFailure: () => (existsSync(`${file}-wal`) ? file : `${pathToFileURL(file).href}?immutable=1`)
    })
  )

/** Creates the file or checks whose it is, and says how to open it. SQLite gives side files the mode of their file. */
export const prepareFile = Effect.fnUntraced(function* (filename: string, options: FileOptions) {
  const { access = "create" } = options
  if (filename === ":memory:") return { filename }
  if (filename.startsWith("file:")) return yield* refusal("a filename is a path, and not a file: URL")
  if (!existsSync(filename)) {
    if (access !== "create") return yield* refusal("there is no such file")
    writeFileSync(filename, "", { flag: "a", mode: 0o600 })
  }
  const file = realpathSync(filename)
  // Opening for writing switches a file to WAL, so it is first looked at through a read-only connection.
  const reader = { filename: access === "read" ? yield* forReading(file) : file, readonly: true }
  const found = yield* Effect.provide(
    Effect.flatMap(databaseOf(sqlite, options), inspect),
    SqliteClient.layer(reader)
  )
  if (found.isForeign && !options.shared)
    return yield* refusal(
      "it is some other program's database. To keep the store beside its tables, add ?shared=true"
    )
  if (access === "read") return reader
  // Only as the tables are made or migrated, so that whom the owner lets in afterwards stays in.
  if (found.format < schemaFormat && access === "create") withSideFiles(file).forEach(closeToOthers)
  return { filename: file }
})
