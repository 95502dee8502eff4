/** What `consumers` does. */
import * as Effect from "effect/Effect"
import { ConsumerStore } from "../../ports/store/consumer-store.ts"
import { CommandFailure } from "../shared/failure.ts"
import { print } from "../shared/output.ts"
import { type ReportInput, withStore } from "../shared/store.ts"

export const runConsumers = ({ remove, ...input }: ReportInput & { readonly remove: string | undefined }) =>
  Effect.gen(function* () {
    const store = yield* ConsumerStore
    const names = yield* store.names
    if (remove === undefined) return yield* print(input.json ? [JSON.stringify(names)] : names)
    if (!names.includes(remove))
      return yield* new CommandFailure({ message: `There is no consumer ${remove}` })
    return yield* store.remove(remove)
  }).pipe(withStore(input, remove === undefined ? "read" : "write"))
