/** Starting the inspector. Loaded only when it is asked for. */
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import { serveInspector } from "../../inspector.ts"
import { type StoreInput, withStore } from "../shared/store.ts"

export const startInspector = (port: number | undefined, logBytes?: number) =>
  Effect.flatMap(serveInspector({ port, logBytes }), (url) => Console.log(`The inspector is at ${url}`))

// The memory is no server's, so a log of any length is shown.
export const inspect = (input: StoreInput & { readonly port: number | undefined }) =>
  startInspector(input.port, Infinity).pipe(
    Effect.andThen(Effect.never),
    Effect.scoped,
    withStore(input, "read")
  )
