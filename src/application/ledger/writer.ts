/**
 * The one place that appends. Commands queue by task; whatever all tasks have ready is decided and stored in
 * one transaction, with no timer to wait for. A task has at most one commit under way.
 */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { clamp } from "effect/Number"
import * as Result from "effect/Result"
import * as Schedule from "effect/Schedule"
import { isWaiting } from "../../domain/task/fold.ts"
import { type AppendOutcome, StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { Telemetry } from "../../ports/telemetry.ts"
import { Wakeups } from "../../ports/store/wakeups.ts"
import type { OpenTask } from "./open-task.ts"
import type { OpenTasks } from "./open-tasks.ts"
import { damagedLog } from "./commit.ts"
import { KeyTaken, type LogLimits, type Proposal, propose, type Submission } from "./proposal.ts"
import { Queues } from "./queues.ts"
import { asLastSnapshot } from "./snapshot-policy.ts"

type Write = Proposal & { readonly write: NonNullable<Proposal["write"]> }

const hasWrite = (proposal: Proposal): proposal is Write => proposal.write !== undefined

/**
 * The work is shared between the lanes, so that one group is decided and shown while the store writes another. Many
 * tasks go in smaller groups than that: a task whose group is not yet made can still add to its commit.
 */
const batchTasks = (busyTasks: number, lanes: number) =>
  clamp(busyTasks / lanes, { minimum: 16, maximum: clamp(busyTasks / 8, { minimum: 64, maximum: 512 }) })

const batchBytes = 4 * 2 ** 20
const retryMillis = 200
/** How long a caller is kept waiting for a commit in doubt to be settled. */
const patienceMillis = 2_000

/** A batch has been sent before, and may have been stored. */
interface Doubt {
  readonly since: number
}

/** Callers get a retryable error in an outage. Turns and workers wait it out. */
const isFromCaller = ({ command }: Submission) => command.type === "Accept" || command.type === "Cancel"

const died = (cause: unknown) => new StoreError({ kind: "rejected", message: String(cause), cause })

export const makeWriter = Effect.fnUntraced(function* (tasks: OpenTasks, nodeId: string, limits: LogLimits) {
  const store = yield* TaskStore
  const wakeups = yield* Wakeups
  const telemetry = yield* Telemetry
  const clock = yield* Clock.Clock
  const fork = yield* FiberSet.makeRuntime()
  const queues = new Queues(tasks)
  let commits = 0

  const elapsed = () => Number(clock.monotonicTimeNanosUnsafe()) / 1e6

  const proposer = () => {
    const millis = clock.currentTimeMillisUnsafe()
    const timestamp = new Date(millis).toISOString()
    return (task: OpenTask) =>
      propose(task, queues.of(task), { id: `${nodeId}.${++commits}`, millis, timestamp }, limits)
  }

  const land = ({ task, decided, write }: Proposal) => {
    if (write) {
      const { head, page, append } = write
      if (append.snapshot) task.snapshot = asLastSnapshot(append.snapshot, head)
      wakeups.announce({ taskId: task.id, version: head.fold.version, waiting: isWaiting(head.fold) })
      tasks.advance(task, head, page)
    }
    for (const { submission, verdict } of decided) submission.settle(verdict)
    queues.giveBack(task)
  }

  // Everything queued behind goes too: a turn must not complete with a piece of its output missing.
  const abandon = (task: OpenTask, error: StoreError) => {
    queues.refuse(error, () => true, task)
    queues.giveBack(task)
  }

  const waitOutOutage = (error: StoreError) =>
    Effect.suspend(() => {
      const unsent = new StoreError({ kind: "unavailable", message: error.message })
      queues.refuse(unsent, isFromCaller)
      return Effect.sleep(retryMillis)
    })

  /** Nothing of these tasks was stored, and their commands are queued again. */
  const failed = (failedTasks: ReadonlyArray<OpenTask>, error: StoreError) =>
    error.kind === "rejected"
      ? Effect.sync(() => failedTasks.forEach((task) => abandon(task, error)))
      : Effect.map(waitOutOutage(error), () => failedTasks.forEach((task) => queues.giveBack(task)))

  const conclude = (proposal: Write, outcome: AppendOutcome | undefined, resent: boolean) => {
    if (outcome === "appended") return land(proposal)
    if (outcome !== "key-taken") return void fork(afterConflict(proposal, resent))
    queues.requeue(proposal)
    queues.refuse(new KeyTaken(), ({ key }) => key?.key === proposal.write.append.key?.key, proposal.task)
    queues.giveBack(proposal.task)
  }

  const send = (batch: ReadonlyArray<Write>, doubt?: Doubt): Effect.Effect<void> => {
    const sentAt = elapsed()
    return Effect.matchCauseEffect(
      Effect.suspend(() => store.append(batch.map(({ write }) => write.append))),
      {
        onSuccess: (outcomes) =>
          Effect.sync(() => {
            telemetry.committed(batch.length, elapsed() - sentAt)
            batch.forEach((proposal, index) => conclude(proposal, outcomes[index], doubt !== undefined))
          }),
        onFailure: (cause) => {
          const error = Cause.squash(cause)
          if (error instanceof StoreError) return afterFailure(batch, error, sentAt, doubt)
          // A store that dies has not said what it wrote, so the log is asked.
          return afterFailure(batch, died(error), sentAt, doubt ?? { since: sentAt })
        }
      }
    )
  }

  const afterFailure = (
    batch: ReadonlyArray<Write>,
    error: StoreError,
    sentAt: number,
    doubt?: Doubt
  ): Effect.Effect<void> => {
    if (error.kind === "rejected" && batch.length > 1) {
      return Effect.forEach(batch, (proposal) => send([proposal], doubt), { discard: true })
    }
    if (error.kind !== "in-doubt" && doubt === undefined) {
      for (const proposal of batch) queues.requeue(proposal)
      return failed(
        batch.map(({ task }) => task),
        error
      )
    }
    if (error.kind === "rejected")
      return Effect.sync(() => batch.forEach((proposal) => conclude(proposal, "conflict", true)))
    const { since } = doubt ?? { since: sentAt }
    const isOverdue = elapsed() - since >= patienceMillis
    if (isOverdue) answerInDoubt(batch, error)
    // The same bytes go again: either they land now, or they conflict with themselves.
    return Effect.andThen(doubt || isOverdue ? waitOutOutage(error) : Effect.void, () =>
      send(batch, { since })
    )
  }

  const answerInDoubt = (batch: ReadonlyArray<Write>, { message }: StoreError) => {
    const verdict = Result.fail(new StoreError({ kind: "in-doubt", message }))
    for (const { submission } of batch.flatMap(({ decided }) => decided)) {
      if (isFromCaller(submission)) submission.settle(verdict)
    }
  }

  const isInLog = ({ task, write: { page } }: Write) =>
    store.commits(task.id, page.after, 1).pipe(
      Effect.map(([commit]) => commit?.hash === page.hash),
      Effect.retry(Schedule.spaced(retryMillis)),
      Effect.orDie
    )

  /** Decides again under the task's lock, so that a fast writer elsewhere cannot starve this one. */
  const afterConflict = Effect.fnUntraced(function* (lost: Write, resent: boolean) {
    if (resent && (yield* isInLog(lost))) return land(lost)
    const { task } = lost
    queues.requeue(lost)
    const startedAt = elapsed()
    const attempt: { proposal?: Proposal } = {}
    const result = yield* Effect.result(
      store
        .exclusively(
          task.id,
          Effect.flatMap(tasks.refresh(task), () => {
            const { write } = (attempt.proposal = proposer()(task))
            return write ? store.append([write.append]) : Effect.succeed([])
          })
        )
        .pipe(Effect.catchDefect((defect) => Effect.fail(died(defect))))
    )
    const { proposal } = attempt
    if (proposal && !hasWrite(proposal)) return land(proposal)
    if (Result.isFailure(result)) {
      return yield* proposal
        ? afterFailure([proposal], result.failure, startedAt)
        : failed([task], result.failure)
    }
    if (proposal && result.success[0] !== "conflict") return conclude(proposal, result.success[0], false)
    // Nobody else could write, so the task's row disagrees with its log.
    if (proposal) queues.requeue(proposal)
    abandon(task, damagedLog(task.id, task.fold.version))
  })

  const takeBatch = () => {
    const proposals: Array<Proposal> = []
    const proposeFor = proposer()
    const share = batchTasks(queues.size, store.writers)
    for (let bytes = 0; proposals.length < share && bytes < batchBytes;) {
      const task = queues.take()
      if (task === undefined) break
      const proposal = proposeFor(task)
      proposals.push(proposal)
      bytes += proposal.write?.page.bytes ?? 0
    }
    for (const proposal of proposals) if (!hasWrite(proposal)) land(proposal)
    return proposals.filter(hasWrite)
  }

  const writeNextBatch = queues.whenReady.pipe(
    // Lets the requests and emissions of this turn of the event loop join in.
    Effect.andThen(Effect.yieldNow),
    Effect.flatMap(() => {
      const batch = takeBatch()
      return batch.length > 0 ? send(batch) : Effect.void
    })
  )
  for (let lane = 0; lane < store.writers; lane++)
    fork(Effect.forever(writeNextBatch, { disableYield: true }))

  return { submit: queues.add, idle: queues.whenEmpty, isWriting: queues.has }
})
