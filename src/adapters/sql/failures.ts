/** The one way in which a database's failures become a store's. */
import * as Predicate from "effect/Predicate"
import { isSqlError, type SqlError } from "effect/sql/SqlError"
import { StoreError } from "../../ports/store/task-store.ts"
import { errorMessage } from "../../support/text.ts"
import type { Dialect } from "./dialect.ts"

export const refusal = (message: string) => new StoreError({ kind: "rejected", message })

/** What the driver put on its own error, such as `code` or `errno`. */
export const detailOf = ({ reason: { cause } }: SqlError, name: string): unknown =>
  Predicate.hasProperty(cause, name) ? cause[name] : undefined

/** The driver's own words, which say more than the wrapper's. */
export const describe = (error: unknown): string => {
  if (!isSqlError(error)) return errorMessage(error)
  const words = detailOf(error, "message") || detailOf(error, "code")
  return typeof words === "string" ? words : error.message
}

export const lostARace = (error: unknown) =>
  isSqlError(error) && ["DeadlockError", "SerializationError", "UniqueViolation"].includes(error.reason._tag)

/** A passing failure after which the server has not said that it rolled back. */
export const isBrokenOff = (dialect: Dialect, error: unknown) =>
  isSqlError(error) &&
  dialect.isTransient(error) &&
  !lostARace(error) &&
  error.reason._tag !== "LockTimeoutError"

/** `isCommitting`: the statement that commits had been sent. */
export const storeErrorOf = (dialect: Dialect, error: unknown, isCommitting: boolean): StoreError => {
  if (error instanceof StoreError) return error
  const failure = (kind: StoreError["kind"]) =>
    new StoreError({ kind, message: describe(error), cause: error })
  if (!isSqlError(error) || !dialect.isTransient(error)) return failure("rejected")
  return failure(isCommitting && isBrokenOff(dialect, error) ? "in-doubt" : "unavailable")
}
