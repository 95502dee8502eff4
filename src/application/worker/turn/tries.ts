/** The tries that a run has under way: beginning them, recording how they end, and stopping them. */
import * as Cause from "effect/Cause"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import type { ChildSend, StepFailed, StepRecorded, StepStarted } from "../../../domain/task/events.ts"
import type { Outgoing } from "../../../ports/agent/delegation.ts"
import type {
  RetryOptions,
  StepContext,
  StepOptions,
  TransactionContext
} from "../../../ports/agent/steps.ts"
import { TurnFailure } from "../../../ports/agent/turn.ts"
import { Telemetry } from "../../../ports/telemetry.ts"
import { waitAtMost } from "../../../support/interruption.ts"
import type { Emitter } from "./emitter.ts"
import { type Journal, stepKey } from "./journal.ts"
import { recordError, storeValue } from "./outcomes.ts"
import { type Enclosing, millisOf, Misuse, type RunHost } from "./run.ts"
import { sharedDatabase, transact } from "./transaction.ts"
import { Try } from "./try.ts"

export interface AnyStepOptions extends StepOptions<unknown> {
  /** The step starts a task that the clean-up cancels. That can be done without a replay, so it is allowed anywhere. */
  readonly child?: { readonly outgoing: Outgoing; readonly record: ChildSend } | undefined
  /** The work runs inside the transaction that stores its record. */
  readonly isTransaction?: boolean | undefined
}

/** A step that has been asked for, with the services of the code that asked. */
export interface StepCall {
  readonly name: string
  readonly options: AnyStepOptions
  readonly services: Context.Context<never>
  readonly outer: Enclosing | undefined
  readonly work: (context: StepContext) => Effect.Effect<unknown, unknown>
}

export interface TriesParts {
  readonly host: RunHost
  readonly emitter: Emitter
  readonly journal: Journal
  readonly keyOf: (name: string, within?: ReadonlyArray<string>) => string
}

/** How long a step that cannot be undone may go on once its task has ended, so that `onCancel` can see it. */
const briefSettleMillis = 3_000

const isWorthRetrying = (error: unknown) =>
  !(error instanceof TurnFailure) || error.failureClass === "transient"

/** How long to wait after the `tries`th failure; nothing if that was the last. */
const retryDelay = (retry: RetryOptions, tries: number, error: unknown) => {
  if (tries > retry.times || !(retry.while ?? isWorthRetrying)(error)) return undefined
  const first = millisOf(retry.delay ?? 0, "retry.delay")
  const longest = millisOf(retry.maxDelay ?? Math.max(first, 3_600_000), "retry.maxDelay")
  const grown = first === 0 ? 0 : first * (retry.factor ?? 2) ** (tries - 1)
  return Math.ceil(Math.min(grown, longest, Number.MAX_SAFE_INTEGER))
}

export const undoOf = ({ compensate, child }: AnyStepOptions): StepStarted["undo"] | undefined =>
  child ? "cancel-child" : compensate && "compensate"

export class Tries {
  readonly #parts: TriesParts
  readonly #onAbandon: (name: string) => void
  readonly #running = new Map<string, { readonly current: Try; readonly call: StepCall }>()
  /** By try. The run that meets an error gets it as it was thrown. */
  readonly #thrown = new Map<string, Cause.Cause<unknown>>()
  /** Tries that can be undone, have timed out, and are still at work. */
  readonly #overdue = new Set<Try>()

  /** `onAbandon` hears of each try that ends without a value. */
  constructor(parts: TriesParts, onAbandon: (name: string) => void) {
    this.#parts = parts
    this.#onAbandon = onAbandon
  }

  get isRunning(): boolean {
    return this.#running.size + this.#overdue.size > 0
  }

  /** The step's outcome is in the log. */
  forget(name: string): void {
    this.#running.delete(name)
  }

  takeThrown(tryId: string): Cause.Cause<unknown> | undefined {
    const thrown = this.#thrown.get(tryId)
    this.#thrown.delete(tryId)
    return thrown
  }

  interrupt(): void {
    for (const { current } of this.#running.values()) current.interrupt()
  }

  /** Asks the running tries to stop. The effect waits a bounded time for their outcomes, which are recorded. */
  windDown(): Effect.Effect<unknown> {
    const running = [...this.#running.values()]
    for (const { current, call } of running) this.#windDown(current, call)
    const finished = Effect.all([
      ...running.map(({ current }) => current.finished),
      Effect.suspend(() => Effect.forEach(this.#overdue, ({ stopped }) => stopped))
    ])
    // The second is for the finalizers of a try that was interrupted at the last moment.
    return waitAtMost(this.#parts.host.limits.settleMillis + 1_000, finished)
  }

  /** A try that is still running from an earlier call under this name is joined instead. */
  begin(call: StepCall, tries: number): void {
    const { name, options, outer, services } = call
    const { host, emitter, journal, keyOf } = this.#parts
    if (this.#running.has(name) || emitter.isOver) return
    const startedAt = host.clock.currentTimeMillisUnsafe()
    const undo = undoOf(options)
    const { isTransaction = false } = options
    const afterFailure = journal.lastFailure
    const timing = () => ({
      millis: Math.round(host.clock.currentTimeMillisUnsafe() - startedAt),
      afterFailure
    })
    const observed = (context: StepContext | TransactionContext) =>
      Effect.withFiber((fiber) =>
        fiber.getRef(Telemetry).observe({ kind: "step", name, attributes: {} }, call.work(context))
      )
    const transactional = ({ key, signal, try: number }: StepContext) =>
      transact(host, sharedDatabase(host, services, name), signal, (query) =>
        Effect.map(observed({ key, signal, try: number, query }), (value) =>
          this.#eventOf(call, current, tries, Exit.succeed(value), timing())
        )
      )
    const work = isTransaction ? transactional : observed
    const current: Try = new Try({
      isTransaction,
      name,
      number: journal.failuresOf(name) + 1,
      outer,
      services,
      key: () => keyOf(name, outer?.path),
      timeoutMillis: options.timeout === undefined ? undefined : millisOf(options.timeout, "timeout"),
      work: undo
        ? (context) =>
            Effect.andThen(
              emitter.commit({
                type: "Record",
                event: {
                  type: "StepStarted",
                  name,
                  undo,
                  child: options.child?.record,
                  atomic: isTransaction || undefined
                }
              }),
              // The task may have ended, or the node begun to hand over, while that was being stored.
              () => (emitter.isOver ? Effect.interrupt : work(context))
            )
        : work,
      onEnd: (exit, isCutShort) => {
        if (Exit.isFailure(exit)) this.#abandonInside(name, current.hasTimedOut)
        if (undo && current.hasTimedOut) this.#watchOverdue(current)
        // The turn's end aborts what it has begun, and a call that was aborted may have gone through.
        if (isCutShort || (Exit.isFailure(exit) && emitter.isOver))
          return this.#endWithoutOutcome(name, current)
        if (isTransaction && Exit.isSuccess(exit)) return this.#finish(name, current)
        const event = Result.try(() => this.#eventOf(call, current, tries, exit, timing()))
        if (Result.isSuccess(event)) return emitter.record(event.success, () => this.#finish(name, current))
        host.fail(event.failure)
        this.#finish(name, current)
      }
    })
    this.#running.set(name, { current, call })
    current.start()
  }

  #eventOf(
    { name, options, outer }: StepCall,
    current: Try,
    tries: number,
    exit: Exit.Exit<unknown, unknown>,
    timing: Pick<StepRecorded, "millis" | "afterFailure">
  ): StepRecorded | StepFailed {
    const within = outer?.path
    if (Exit.isSuccess(exit)) {
      const stored = Result.getOrThrowWith(
        storeValue(exit.value, options.schema),
        (why) =>
          new Misuse(
            `The step "${name}" returned what cannot be stored: ${why}. Convert it, or give the step a schema.`
          )
      )
      return { type: "StepRecorded", name, ...stored, ...timing, within }
    }
    const thrown = Cause.squash(exit.cause)
    if (thrown instanceof Misuse) throw thrown
    const defect = !Cause.hasFails(exit.cause) || undefined
    const error = recordError(thrown, options.errors)
    // An error of a class that is declared is raised from its record on the first run too.
    if (!options.errors?.some((kind) => thrown instanceof kind)) this.#thrown.set(current.id, exit.cause)
    const retryMillis = options.retry && !defect ? retryDelay(options.retry, tries, thrown) : undefined
    return { type: "StepFailed", name, try: current.try, error, defect, retryMillis, ...timing, within }
  }

  #finish(name: string, current: Try): void {
    if (this.#running.get(name)?.current === current) this.#running.delete(name)
    current.finish()
    this.#parts.journal.rest()
  }

  /** Whoever has joined a try that was being stopped gets one of its own. Work that interrupted itself does so to its caller. */
  #endWithoutOutcome(name: string, current: Try): void {
    this.#finish(name, current)
    this.#parts.journal.noOutcome(stepKey(name), current.wasAborted ? "begin-again" : "interrupt")
  }

  /** The next try gets the outcome of any inner step that is still running. */
  #abandonInside(name: string, hasTimedOut: boolean): void {
    this.#onAbandon(name)
    this.#parts.journal.dismiss(name)
    if (hasTimedOut)
      for (const { current, call } of this.#running.values())
        if (call.outer?.path.includes(name)) current.interrupt()
  }

  /** The code that asked was interrupted. Gives the wait for the try to stop, where that code has to wait. */
  leave({ name, outer }: StepCall): Effect.Effect<void> | undefined {
    const running = this.#running.get(name)
    if (running === undefined) return undefined
    const { current, call } = running
    if (this.#parts.emitter.isOver) return current.finished
    if (outer && (outer.hasFailed() || !outer.wasAborted)) this.#stopUnlessFailing(name, current, outer)
    else if (undoOf(call.options)) this.#windDown(current, call)
    else
      return Effect.suspend(() => {
        current.interrupt()
        return current.finished
      })
    return undefined
  }

  /** If the step around it is failing, an inner step goes on: stopped, it would run twice when that is tried again. */
  #stopUnlessFailing(name: string, current: Try, outer: Enclosing): void {
    const { journal } = this.#parts
    journal.whenRested(() => outer.hasFailed() || journal.isAskedFor(stepKey(name)) || current.interrupt())
  }

  /** Undone before it has ended, its work would stand. */
  #watchOverdue(current: Try): void {
    const { host, journal } = this.#parts
    this.#overdue.add(current)
    host.fork(
      Effect.map(waitAtMost(host.limits.settleMillis, current.stopped), () => {
        this.#overdue.delete(current)
        journal.rest()
      })
    )
  }

  #windDown(current: Try, { options }: StepCall): void {
    const { limits, fork } = this.#parts.host
    const millis = Math.min(limits.settleMillis, undoOf(options) ? Infinity : briefSettleMillis)
    current.abort()
    fork(Effect.map(waitAtMost(millis, current.finished), () => current.interrupt()))
  }
}
