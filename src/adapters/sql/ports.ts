/** Every table of the SQL store, and every port over them. */
import * as Context from "effect/Context"
import { Archive } from "../../ports/archive.ts"
import { ConsumerStore } from "../../ports/consumer-store.ts"
import { Leases } from "../../ports/leases.ts"
import { TaskStore } from "../../ports/task-store.ts"
import { makeArchive } from "./archive/archive.ts"
import { consumerTables, makeConsumerStore } from "./archive/consumers.ts"
import type { Database } from "./database.ts"
import type { Table } from "./dialect.ts"
import { makeLeases } from "./leases.ts"
import { taskTables } from "./tables.ts"
import { makeTaskStore } from "./task-store.ts"

export const allTables = (prefix: string): ReadonlyArray<Table> =>
  Object.values({ ...taskTables(prefix), ...consumerTables(prefix) })

export const portsOf = (db: Database) =>
  Context.make(TaskStore, makeTaskStore(db, [])).pipe(
    Context.add(Leases, makeLeases(db)),
    Context.add(Archive, makeArchive(db)),
    Context.add(ConsumerStore, makeConsumerStore(db))
  )
