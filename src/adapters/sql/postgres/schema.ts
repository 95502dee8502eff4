/** Which of a PostgreSQL database's schemas holds the store. */
import * as Effect from "effect/Effect"
import { firstValues } from "../clauses.ts"
import type { Database } from "../database.ts"
import { refusal } from "../failures.ts"

export const quoted = (name: string) => `"${name.replaceAll('"', '""')}"`

/** A new schema, unless there is one: IF NOT EXISTS would ask for the right to create it even then. */
const ensureSchema = Effect.fnUntraced(function* ({ sql, dialect }: Database, schema: string) {
  for (const statement of dialect.schemaLock ?? []) yield* sql.unsafe(statement)
  const found = yield* sql`SELECT 1 FROM pg_namespace WHERE nspname = ${schema}`
  if (found.length === 0) yield* sql.unsafe(`CREATE SCHEMA ${quoted(schema)}`).unprepared
})

/**
 * The named schema, or else the one in which the search path finds the store. Statements then name it, since the
 * path's first schema can change: `"$user"` counts from the day that someone creates it.
 *
 * No new store is made while one of the same prefix may be the one that was meant. It may if the search path leads
 * to it, or if nobody has chosen a schema.
 */
export const findSchema = Effect.fnUntraced(function* (
  db: Database,
  named: string | undefined,
  mayCreate: boolean
) {
  const { sql, run, tablePrefix } = db
  const stores = yield* run(sql<{ schema: string; is_visible: boolean; is_chosen: boolean }>`
    SELECT DISTINCT nspname::text AS schema, pg_table_is_visible(c.oid) AS is_visible,
      (SELECT source IN ('client', 'session') FROM pg_settings WHERE name = 'search_path') AS is_chosen
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname IN (${`${tablePrefix}commits`}, ${`${tablePrefix}commit_pieces`})
      AND (pg_table_is_visible(c.oid) OR has_table_privilege(c.oid, 'SELECT'))`)
  const own = stores.find(({ schema, is_visible }) => (named === undefined ? is_visible : schema === named))
  if (own) return own.schema

  const meant = stores.find(({ is_visible, is_chosen }) => is_visible || (named === undefined && !is_chosen))
  if (meant) {
    return yield* refusal(
      `its store is in the schema ${quoted(meant.schema)}: name that in the URL's schema parameter, ` +
        "or choose another table prefix for a second store"
    )
  }
  const [schema] =
    named === undefined ? yield* run(firstValues(sql`SELECT unnest(current_schemas(false))::text`)) : [named]
  if (schema === undefined)
    return yield* refusal("no schema of its search path exists: name one in the URL's schema parameter")
  if (!mayCreate) return schema
  for (const store of stores)
    yield* Effect.logWarning(`Starting a new store, apart from the one in the schema ${quoted(store.schema)}`)
  if (named !== undefined) yield* db.transaction(ensureSchema(db, named), 3)
  return schema
})
