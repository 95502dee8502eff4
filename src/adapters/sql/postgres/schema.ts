/** Which of a PostgreSQL database's schemas holds the store, and who else may reach its tables. */
import * as Effect from "effect/Effect"
import type { Database } from "../database.ts"
import { refusal } from "../failures.ts"
import type { SqlStoreOptions } from "../store.ts"

const quoted = (name: string) => `"${name.replaceAll('"', '""')}"`

export const qualifierOf = (schema: string | undefined) => (schema === undefined ? "" : `${quoted(schema)}.`)

/**
 * Before a new store is made. One of the same prefix elsewhere may be the one that was meant: it is if the search
 * path leads to it, or if nobody chose this schema.
 */
export const prepareSchema = Effect.fnUntraced(function* (
  db: Database,
  schema: string | undefined,
  { access = "create" }: SqlStoreOptions
) {
  const { sql, run } = db
  const stores = yield* run(sql<{ schema: string; is_visible: boolean; is_chosen: boolean }>`
    SELECT nspname::text AS schema, pg_table_is_visible(c.oid) AS is_visible,
      (SELECT source IN ('client', 'session') FROM pg_settings WHERE name = 'search_path') AS is_chosen
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname = ${`${db.tablePrefix}commit_pieces`} AND has_table_privilege(c.oid, 'SELECT')`)
  if (stores.some((store) => (schema === undefined ? store.is_visible : store.schema === schema))) return
  const meant = stores.find(({ is_visible, is_chosen }) => is_visible || (schema === undefined && !is_chosen))
  if (meant) {
    return yield* refusal(
      `its store is in the schema ${quoted(meant.schema)}: name that in the URL's schema parameter, ` +
        "or choose another table prefix for a second store"
    )
  }
  if (access !== "create") return
  for (const store of stores)
    yield* Effect.logWarning(`Starting a new store, apart from the one in the schema ${quoted(store.schema)}`)
  if (schema === undefined) return
  // IF NOT EXISTS would ask for the right to create one even where it exists.
  const create = Effect.flatMap(sql`SELECT 1 FROM pg_namespace WHERE nspname = ${schema}`, ({ length }) =>
    length > 0 ? Effect.void : sql.unsafe(`CREATE SCHEMA ${quoted(schema)}`).unprepared
  )
  yield* db.transaction(
    Effect.andThen(
      Effect.forEach(db.dialect.schemaLock ?? [], (text) => sql.unsafe(text)),
      create
    ),
    3
  )
})
