/** The MySQL and MariaDB store: `a2a-ledger/mysql`. It needs the package `@effect/sql-mysql2`. */
export * from "./adapters/sql/mysql/store.ts"
