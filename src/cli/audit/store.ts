import * as Effect from "effect/Effect"
import type { SqlStoreOptions } from "../../adapters/sql/store.ts"
import { storeFromUrl } from "../../stores.ts"

export interface StoreInput extends Pick<SqlStoreOptions, "tablePrefix" | "queryTimeout"> {
  readonly store: string
}

export interface ReportInput extends StoreInput {
  readonly json: boolean
}

export const withStore = (
  { store, tablePrefix, queryTimeout }: StoreInput,
  access: "read" | "write" | "create"
) => Effect.provide(storeFromUrl(store, { tablePrefix, queryTimeout, access }))
