/** The WebSocket binding on the HTTP port. It is loaded at the first upgrade. */
import type { IncomingMessage } from "node:http"
import type { Duplex } from "node:stream"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { Gateway } from "../../gateway/gateway.ts"
import type { Timing } from "../../websocket/upkeep.ts"
import type { Mount } from "./mount.ts"
import { fromNode } from "./node-handler.ts"
import { endWith } from "./raw-reply.ts"

export const upgradeListener = Effect.fnUntraced(function* (mount: Mount, timing: Timing) {
  const gateway = yield* Gateway
  const fork = Effect.runForkWith(yield* Effect.context<never>())
  // Forked now, so that the connections close in their turn however late the first of them comes.
  const connections = yield* Scope.fork(yield* Scope.Scope)
  const binding = yield* Effect.promise(() => import("../../websocket/server.ts")).pipe(
    Effect.flatMap(({ webSocketUpgrade }) => webSocketUpgrade(gateway, timing)),
    Scope.provide(connections),
    Effect.cached
  )

  return (nodeRequest: IncomingMessage, socket: Duplex, head: Buffer) => {
    socket.on("error", () => socket.destroy())
    const request = fromNode(nodeRequest)
    const refusal = mount.refuseUpgrade(request)
    if (refusal) endWith(socket, refusal)
    else fork(Effect.map(binding, (upgrade) => upgrade(nodeRequest, socket, head, mount.reach(request))))
  }
})
