/** Starting the inspector. Loaded only when it is asked for. */
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import { serveInspector } from "../inspector.ts"
import { type StoreInput, withStore } from "./audit/store.ts"
import { CommandFailure } from "./failure.ts"

export const startInspector = (port: number | undefined, logBytes?: number) =>
  Effect.flatMap(serveInspector({ port, logBytes }), (url) => Console.log(`The inspector is at ${url}`))

export const inspect = Effect.fnUntraced(function* (
  input: StoreInput & { readonly port: number | undefined }
) {
  if (input.store.trim() === "memory") {
    const message = "A memory store is its server's alone: use serve --inspector"
    return yield* new CommandFailure({ message, exitCode: 2 })
  }
  // The memory is no server's, so a log of any length is shown.
  return yield* startInspector(input.port, Infinity).pipe(
    Effect.andThen(Effect.never),
    Effect.scoped,
    withStore(input, "read")
  )
})
