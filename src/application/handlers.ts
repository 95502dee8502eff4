/** The eleven operations, each with all that runs around its use case. */
import * as Effect from "effect/Effect"
import { Telemetry } from "../ports/telemetry.ts"
import { authorizing, strangersMayNotList } from "./security/authorize.ts"
import { extendedCard } from "./card/extended-card.ts"
import { intercept, type Interceptor, type Invocation } from "./operations/interceptors.ts"
import { joiningChunks } from "./operations/join-chunks.ts"
import type { Node } from "./node.ts"
import { makeStreamCount, quotaKey, type StreamCount } from "./security/quotas.ts"
import type { Security } from "./security/security.ts"
import type { CardSigner } from "./card/signing/sign.ts"

const countingIn = (streams: StreamCount): Interceptor => {
  const hold = ({ binding, caller, peer }: Invocation) =>
    streams.hold(binding === "in-process" ? undefined : quotaKey(caller.subject, peer))
  return {
    SendStreamingMessage: (request, call, next) => Effect.flatMap(hold(call), () => next(request, call)),
    SubscribeToTask: (request, call, next) => Effect.flatMap(hold(call), () => next(request, call))
  }
}

const namingTheTask: Interceptor = {
  every: (request, call, next) =>
    call.taskId === undefined
      ? next(request, call)
      : Effect.andThen(
          Effect.annotateCurrentSpan("a2a.task.id", call.taskId),
          Effect.annotateLogs(next(request, call), "taskId", call.taskId)
        )
}

// A 0.3 binding signs the card itself, once it has translated it.
const signingWith = ({ sign }: CardSigner): Interceptor => ({
  GetExtendedAgentCard: (request, call, next) =>
    call.protocolVersion === "1.0" ? Effect.flatMap(next(request, call), sign) : next(request, call)
})

export const makeHandlers = Effect.fnUntraced(function* (node: Node, security: Security) {
  const { signer, authorize, interceptors } = security
  const { limits, joinChunks } = node.settings
  const streams = makeStreamCount(limits)
  const { gauge } = yield* Telemetry
  if (gauge) yield* gauge("subscribers", Effect.sync(streams.total))
  return intercept({ ...node.unary, ...node.streaming, GetExtendedAgentCard: extendedCard(security) }, [
    gauge ? namingTheTask : {},
    countingIn(streams),
    joinChunks ? joiningChunks[joinChunks] : {},
    signer ? signingWith(signer) : {},
    // Outside the app's interceptors, so that an early answer is never an unauthorised one.
    authorize ? authorizing(authorize, node.ledger) : {},
    ...interceptors,
    strangersMayNotList
  ])
})
