/** gRPC's health checking protocol. It needs no credentials. */
import { status as Code } from "@grpc/grpc-js"
import * as Effect from "effect/Effect"
import type * as Latch from "effect/Latch"
import { type A2AError, Unavailable } from "../../domain/protocol/errors.ts"
import type { Route, ServerCall } from "./call.ts"
import { type Rpc, rpcsIn } from "./rpcs.ts"
import { found } from "./wire/declare.ts"
import { health } from "./wire/standard.ts"

const watchMillis = 250

/** The empty name stands for the whole server. */
export const healthRoutes = (
  services: ReadonlyArray<string>,
  isReady: () => boolean,
  stopping: Latch.Latch
): Array<Route> => {
  const names = ["", ...services]
  const statusOf = (service: unknown = "") =>
    names.some((name) => name === service) ? (isReady() ? "SERVING" : "NOT_SERVING") : "SERVICE_UNKNOWN"

  const check = Effect.fnUntraced(function* (call: ServerCall, { request, response }: Rpc) {
    const status = statusOf((yield* call.request(request)).service)
    if (status === "SERVICE_UNKNOWN") call.end({ code: Code.NOT_FOUND, details: "There is no such service" })
    else call.sendLast(response.encode({ status }))
  })

  const list = Effect.fnUntraced(function* (call: ServerCall, { request, response }: Rpc) {
    yield* call.request(request)
    const statuses = Object.fromEntries(names.map((name) => [name, { status: statusOf(name) }]))
    call.sendLast(response.encode({ statuses }))
  })

  const watch = Effect.fnUntraced(function* (call: ServerCall, { request, response }: Rpc) {
    const { service } = yield* call.request(request)
    let told: string | undefined
    while (true) {
      const status = statusOf(service)
      if (status !== told) yield* call.send([response.encode({ status })])
      told = status
      if (stopping.isOpen()) return yield* new Unavailable({ message: "This server is stopping" })
      yield* Effect.timeoutOption(stopping.await, watchMillis)
    }
  })

  const answers = new Map<string, (call: ServerCall, rpc: Rpc) => Effect.Effect<void, A2AError>>([
    ["Check", check],
    ["List", list],
    ["Watch", watch]
  ])
  return rpcsIn(health).map((rpc) => [rpc.path, (call) => found(answers.get(rpc.name), rpc.name)(call, rpc)])
}
