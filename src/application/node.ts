/** One node of the engine: its ledger, its worker and the use cases over them. One node and many run this. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { StreamingName, UnaryName } from "../domain/protocol/operations.ts"
import type { Agent } from "../ports/agent/agent.ts"
import type { InvalidSettings } from "../ports/invalid-settings.ts"
import { Leases } from "../ports/store/leases.ts"
import type { Storage } from "../ports/store/storage.ts"
import type { StoreError } from "../ports/store/task-store.ts"
import { Telemetry } from "../ports/telemetry.ts"
import { type Address, makeAddress } from "./address.ts"
import { makeAccept } from "./operations/accept.ts"
import type { StreamingUseCase, UnaryUseCase } from "./operations/call.ts"
import { cancel } from "./operations/cancel.ts"
import { findWork } from "./worker/claim.ts"
import { get, list } from "./operations/read.ts"
import { holdLease } from "./worker/lease.ts"
import { type Ledger, makeLedger } from "./ledger/ledger.ts"
import type { PushSetup } from "./push/settings.ts"
import { startPush } from "./push/start.ts"
import { keepPurging } from "./operator/retention.ts"
import { makeSend } from "./operations/send.ts"
import { type NodeOptions, type Settings, settingsOf } from "./settings.ts"
import { subscribe } from "./operations/subscribe.ts"
import { makeSignal, type SendSignal } from "./operations/signal.ts"
import { hostAgent, versionsOf } from "./worker/agents.ts"
import { Backlog } from "./worker/backlog.ts"
import { makeWorker } from "./worker/worker.ts"
import { waitAtMost } from "../support/interruption.ts"

export type UnaryUseCases = {
  readonly [Name in Exclude<UnaryName, "GetExtendedAgentCard">]: UnaryUseCase<Name>
}
export type StreamingUseCases = { readonly [Name in StreamingName]: StreamingUseCase<Name> }

/** How long the last commits get when a node stops. Past it, its lease runs out as after a crash. */
const handOverMillis = 3_000

export interface Node {
  readonly settings: Settings
  readonly ledger: Ledger
  readonly unary: UnaryUseCases
  readonly streaming: StreamingUseCases
  readonly signal: SendSignal
  readonly reachedAt: Address["announce"]
  readonly isReady: () => boolean
  /** Stops taking messages, drains, hands over and ends the streams. Closing the scope does this too. */
  readonly shutdown: Effect.Effect<void>
}

export const makeNode = Effect.fnUntraced(function* <R>(
  hosted: ReadonlyArray<Agent<R>>,
  options: NodeOptions,
  pushSetup: PushSetup
): Effect.fn.Return<Node, StoreError | InvalidSettings, Storage | R | Scope.Scope> {
  const settings = settingsOf(options)
  const { limits } = settings
  const agents = new Map(hosted.map((agent) => [agent.name, hostAgent(agent, limits.attempts)]))
  const versions = settings.runsTurns ? [...agents.values()].flatMap(versionsOf) : []
  const address = yield* makeAddress(options)

  const ledger = yield* makeLedger(limits)
  const lease = yield* holdLease(ledger.nodeId, settings.leaseMillis, versions)
  const backlog = new Backlog()
  const worker = yield* makeWorker({ ledger, agents, backlog, settings, callbackBase: address.settled })
  if (settings.runsTurns) yield* findWork({ ledger, worker, backlog, lease, versions, settings })
  yield* keepPurging([...agents.keys()], options.retention)
  const push = yield* startPush(ledger, hosted, settings, pushSetup)
  const sends = makeSend(ledger, yield* makeAccept(ledger, worker, push, settings, address))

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
    signal: makeSignal(ledger, limits, (task) => worker.claimAtOnce(task, task.fold.scope)),
    reachedAt: address.announce,
    shutdown
  }
})
