/** One node of the engine: its ledger, its worker and the use cases over them. One node and many run this. */
import * as Effect from "effect/Effect"
import type { StreamingName, UnaryName } from "../domain/protocol/operations.ts"
import type { Agent } from "../ports/agent/agent.ts"
import { Leases } from "../ports/store/leases.ts"
import { Telemetry } from "../ports/telemetry.ts"
import { makeAccept } from "./operations/accept.ts"
import type { StreamingUseCase, UnaryUseCase } from "./operations/call.ts"
import { cancel } from "./operations/cancel.ts"
import { findWork } from "./worker/claim.ts"
import { get, list } from "./operations/read.ts"
import { holdLease } from "./worker/lease.ts"
import { makeLedger } from "./ledger/ledger.ts"
import type { PushSetup } from "./push/settings.ts"
import { startPush } from "./push/start.ts"
import { keepPurging } from "./operator/retention.ts"
import { makeSend } from "./operations/send.ts"
import { type NodeOptions, settingsOf } from "./settings.ts"
import { subscribe } from "./operations/subscribe.ts"
import { makeWorker } from "./worker/worker.ts"
import { waitAtMost } from "../support/interruption.ts"

export type UnaryUseCases = {
  readonly [Name in Exclude<UnaryName, "GetExtendedAgentCard">]: UnaryUseCase<Name>
}
export type StreamingUseCases = { readonly [Name in StreamingName]: StreamingUseCase<Name> }

/** How long the last commits get when a node stops. Past it, its lease runs out as after a crash. */
const handOverMillis = 3_000

export const makeNode = Effect.fnUntraced(function* <R>(
  hosted: ReadonlyArray<Agent<R>>,
  options: NodeOptions,
  pushSetup: PushSetup
) {
  const settings = settingsOf(options)
  const agents = new Map(hosted.map((agent) => [agent.name, agent]))
  const ledger = yield* makeLedger(settings)
  const lease = yield* holdLease(ledger.nodeId, settings.leaseMillis)
  const worker = yield* makeWorker(ledger, agents, settings)
  if (settings.runsTurns) yield* findWork(ledger, worker, lease, agents)
  yield* keepPurging([...agents.keys()], options.retention)
  const push = yield* startPush(ledger, hosted, settings, pushSetup)
  const sends = makeSend(ledger, yield* makeAccept(ledger, worker, push, settings))

  const { gauge } = yield* Telemetry
  if (gauge) {
    const waiting = Effect.map((yield* Leases).countWaiting, (scopes) =>
      scopes.reduce((sum, { count }) => sum + count, 0)
    )
    yield* gauge("running_turns", Effect.sync(worker.running))
    yield* gauge(
      "waiting_turns",
      Effect.orElseSucceed(waiting, () => Number.NaN)
    )
  }

  const shutdown = yield* Effect.cached(
    Effect.gen(function* () {
      worker.stopClaiming()
      yield* waitAtMost(settings.drainMillis, Effect.all([worker.released, sends.idle, worker.quiet]))
      worker.handOverAll()
      yield* waitAtMost(handOverMillis, Effect.all([worker.released, ledger.flushed, lease.end]))
      ledger.close()
      const stopped = yield* waitAtMost(handOverMillis, worker.quiet)
      if (stopped._tag === "None")
        yield* Effect.logWarning("A turn did not stop when it was interrupted, and is left behind")
    })
  )
  yield* Effect.addFinalizer(() => shutdown)

  const unary: UnaryUseCases = {
    SendMessage: sends.send,
    GetTask: get(ledger),
    ListTasks: list(ledger),
    CancelTask: cancel(ledger, worker),
    CreateTaskPushNotificationConfig: push.create,
    GetTaskPushNotificationConfig: push.get,
    ListTaskPushNotificationConfigs: push.list,
    DeleteTaskPushNotificationConfig: push.delete
  }
  const streaming: StreamingUseCases = {
    SendStreamingMessage: sends.sendStreaming,
    SubscribeToTask: subscribe(ledger)
  }

  return {
    settings,
    ledger,
    unary,
    streaming,
    isReady: () => lease.isConnected() && !worker.isStopping(),
    /** Stops taking messages, drains, hands over and ends the streams. Closing the scope does this too. */
    shutdown
  }
})

export type Node = Effect.Success<ReturnType<typeof makeNode>>
