import * as Effect from "effect/Effect"
import { storeFromUrl } from "../../stores.ts"

export interface StoreInput {
  readonly store: string
  readonly tablePrefix: string | undefined
}

export interface ReportInput extends StoreInput {
  readonly json: boolean
}

export const withStore = ({ store, tablePrefix }: StoreInput, access: "read" | "write" | "create") =>
  Effect.provide(storeFromUrl(store, { tablePrefix, access }))
