import type { Database } from "./database.ts"
import { taskTables } from "./tables.ts"

/** Until the transaction ends, nobody else can append to these tasks. In order, as an append locks them. */
export const lockTasks = (db: Database, taskIds: ReadonlyArray<string>) => db.sql`
  SELECT id FROM ${db.from(taskTables(db.prefix).tasks)} WHERE ${db.among("id", taskIds)}
  ORDER BY id ${db.sql.literal(db.dialect.forUpdate)}`
