/** All that differs between SQL databases. The queries themselves are written once. */
import type * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"

/** `id` is short text that is compared byte for byte; `text` may be as large as a request; `int` has 64 bits. */
export type ColumnType = "id" | "text" | "int"

export type Value = string | number | null

export interface Table {
  /** With its prefix. */
  readonly name: string
  /** In the order in which rows give their values. A `?` marks a column that may be null. */
  readonly columns: Readonly<Record<string, ColumnType | `${ColumnType}?`>>
  readonly primaryKey: ReadonlyArray<string>
  readonly indexes?: Readonly<Record<string, Index>>
}

export interface Index {
  readonly columns: ReadonlyArray<string>
  /** Only rows in which this column is not null matter, where the database can leave the others out. */
  readonly onlyWith?: string
}

export interface Insert {
  readonly table: Table
  readonly rows: ReadonlyArray<ReadonlyArray<Value>>
  /** The columns to overwrite where the primary key exists. Without them, an existing key is an error. */
  readonly overwrite?: ReadonlyArray<string>
}

export interface Dialect {
  /** How many write transactions are worth running at once. */
  readonly writers: number
  /** The statements that create a table and its indexes. */
  readonly create: (table: Table) => ReadonlyArray<string>
  readonly tableNames: (sql: SqlClient) => Effect.Effect<ReadonlyArray<string>, SqlError>
  /** Runs the inserts, inside a transaction, in as few round trips as the database allows. */
  readonly insert: (sql: SqlClient, inserts: ReadonlyArray<Insert>) => Effect.Effect<void, SqlError>
  /** `column IN (values)`, for any number of values. */
  readonly among: (sql: SqlClient, column: string, values: ReadonlyArray<string>) => Fragment
  /** What makes a SELECT lock its rows. */
  readonly forUpdate: string
  /** The database's clock, in epoch milliseconds. */
  readonly now: string
  /** Whether the same statement may succeed later. */
  readonly isTransient: (error: SqlError) => boolean
}
