/** The PostgreSQL store: `a2a-ledger/postgres`. It needs the package `@effect/sql-pg`. */
export * from "./adapters/sql/postgres/store.ts"
