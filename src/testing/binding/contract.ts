import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import { interfacesOf } from "../../domain/protocol/interfaces.ts"
import { apiKeys } from "../../adapters/auth/api-keys.ts"
import * as MemoryStore from "../../adapters/memory/store.ts"
import type { ProtocolVersion } from "../../domain/caller.ts"
import { Server, type ServerOptions } from "../../node.ts"
import type { ClientBinding } from "../../ports/client-transport.ts"
import { errorMessage } from "../../support/text.ts"
import { card } from "../../transports/client/connect.ts"
import { Engine } from "../../wiring/engine.ts"
import { type Report, reportOf, Skipped, verdictOf, Violation } from "../report.ts"
import { asAnn, asBob, type BindingCheck, Fixture, kitAgent, kitInterceptor } from "./fixture.ts"
import { refusalChecks } from "./refusals.ts"
import { taskChecks } from "./tasks.ts"

/** The server that `checkBinding` starts, and how long it waits. */
export interface BindingKitOptions extends Pick<ServerOptions, "bindings" | "grpcPort"> {
  /** How long one check may take, in milliseconds. 10 seconds unless given. */
  readonly timeout?: number | undefined
}

const auth = apiKeys([
  { key: asAnn["x-api-key"], subject: "ann", tenants: ["", "acme"] },
  { key: asBob["x-api-key"], subject: "bob" }
])

/** No name resolves, so a webhook is stored and never reached. */
const push = { resolve: () => Promise.resolve([]) }

const attempt = Effect.fnUntraced(function* (
  { promise, limits, needsV1, run }: BindingCheck,
  client: ClientBinding,
  version: ProtocolVersion,
  { timeout = 10_000, ...options }: BindingKitOptions
) {
  if (needsV1 && version !== "1.0")
    return yield* new Skipped({ message: `A2A ${version} does not have this` })
  const gate = { reached: Latch.makeUnsafe(), passed: Latch.makeUnsafe() }
  const engine = Layer.provide(
    Engine.layer(kitAgent(gate), { auth, push, limits, interceptors: [kitInterceptor(gate)], drain: 0 }),
    MemoryStore.layer
  )
  // The agent throws on purpose, which a server would log.
  const server = Layer.provide(Server.layer({ ...options, port: 0 }), engine).pipe(
    Layer.provide(Logger.layer([]))
  )
  const served = yield* card(Context.get(yield* Layer.build(server), Server).url)
  const url = interfacesOf(served).find(
    ({ protocolBinding, protocolVersion }) =>
      protocolBinding === client.protocolBinding && protocolVersion === version
  )?.url
  if (url === undefined)
    return yield* new Violation({ message: `the card does not list ${client.protocolBinding}` })
  const transport = yield* client.open({
    url,
    version,
    maxResponseBytes: 2 ** 24,
    securitySchemes: served.securitySchemes
  })
  const fixture = new Fixture(transport, gate)
  yield* Effect.addFinalizer(() => Effect.sync(() => fixture.close()))
  yield* Effect.tryPromise({
    try: () => run(fixture),
    catch: (cause) =>
      new Violation({ message: `not so that ${promise}: ${errorMessage(cause).slice(0, 1_000)}` })
  }).pipe(
    Effect.timeoutOrElse({
      duration: timeout,
      orElse: () => new Violation({ message: `not seen within ${timeout} ms that ${promise}` })
    })
  )
  return promise
}, Effect.scoped)

/**
 * Checks the two halves of a binding together, in each version that the client speaks. Every check has a server of its
 * own on loopback, one after another, and runs on the real clock.
 *
 * @example
 * import type { ClientBinding } from "a2a-ledger/client"
 * import type { ServerBinding } from "a2a-ledger/node"
 * import { checkBinding } from "a2a-ledger/testing"
 * import { Effect } from "effect"
 *
 * declare const myClient: ClientBinding, myServer: ServerBinding
 * const report = await Effect.runPromise(checkBinding(myClient, { bindings: [myServer] }))
 */
export const checkBinding = (
  client: ClientBinding,
  options: BindingKitOptions = {}
): Effect.Effect<Report> => {
  const runs = client.versions.flatMap((version) =>
    [...taskChecks, ...refusalChecks].map((check) =>
      verdictOf(`${check.name} (${version})`, attempt(check, client, version, options))
    )
  )
  return Effect.map(Effect.all(runs), reportOf)
}
