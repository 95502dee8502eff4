/** The SQLite store: `a2a-ledger/sqlite`. */
export * from "./adapters/sql/sqlite/store.ts"
