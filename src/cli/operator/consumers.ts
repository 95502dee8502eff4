/** The `consumers` command. */
import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { ConsumerStore } from "../../ports/store/consumer-store.ts"
import { json, maybe, storeFlags, text } from "../shared/flags.ts"
import { CommandFailure, print } from "../shared/output.ts"
import { type ReportInput, withStore } from "../shared/store.ts"

const runConsumers = ({ remove, ...input }: ReportInput & { readonly remove: string | undefined }) =>
  Effect.gen(function* () {
    const store = yield* ConsumerStore
    const names = yield* store.names
    if (remove === undefined) return yield* print(input.json ? [JSON.stringify(names)] : names)
    if (!names.includes(remove))
      return yield* new CommandFailure({ message: `There is no consumer ${remove}` })
    return yield* store.remove(remove)
  }).pipe(withStore(input, remove === undefined ? "read" : "write"))

export const consumersCommand = Command.make(
  "consumers",
  { remove: maybe(text("remove", "Forget this consumer and its progress")), ...storeFlags, json },
  runConsumers
).pipe(Command.withDescription("List a store's consumers, or remove one"))
