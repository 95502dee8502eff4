/** Recorded steps: work that a turn does once, however often its code is run. */
import * as Cause from "effect/Cause"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import type { StepFailed, StepRecorded, StepStarted } from "../../../domain/task/events.ts"
import {
  type RetryOptions,
  type StepContext,
  type StepOptions,
  type StepWork,
  type TransactionContext
} from "../../../ports/agent/steps.ts"
import { TurnFailure } from "../../../ports/agent/turn.ts"
import { Telemetry } from "../../../ports/telemetry.ts"
import { waitAtMost } from "../../../support/interruption.ts"
import type { Emitter } from "./emitter.ts"
import { type Journal, stepKey } from "./journal.ts"
import { classOf, recordError, restoreError, restoreValue, storeValue } from "./outcomes.ts"
import { type Enclosing, EnclosingStep, millisOf, Misuse, type RunHost } from "./run.ts"
import { checkOutsideTransaction, sharedDatabase, transact } from "./transaction.ts"
import { Try } from "./try.ts"
import type { Waits } from "./waits.ts"

export interface AnyStepOptions extends StepOptions<unknown> {
  /** `compensate` cancels a delegated task. The clean-up can do that without it, so it is allowed anywhere. */
  readonly cancelsChild?: boolean | undefined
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

export interface StepsParts {
  readonly host: RunHost
  readonly emitter: Emitter
  readonly journal: Journal
  readonly waits: Waits
  readonly canResume: boolean
  readonly keyOf: (name: string) => string
  /** Called before a step's outcome is handed over. */
  readonly onOutcome: (name: string) => void
  /** Called with each step that can be undone, recorded or not. */
  readonly onUndoable?: ((call: StepCall) => void) | undefined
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
  return first === 0 ? 0 : Math.ceil(Math.min(first * (retry.factor ?? 2) ** (tries - 1), longest))
}

const undoOf = ({ compensate, cancelsChild }: AnyStepOptions): StepStarted["undo"] | undefined =>
  compensate && (cancelsChild ? "cancel-child" : "compensate")

export class Steps {
  /** The failure that was last handed over, to tell which step a turn failed by. */
  lastFailure: { readonly name: string; readonly error: unknown } | undefined
  readonly #parts: StepsParts
  /** The names that are in use or have given a value. */
  readonly #calls = new Map<string, StepCall>()
  readonly #running = new Map<string, { readonly current: Try; readonly call: StepCall }>()
  /** By try. The run that meets an error gets it as it was thrown. */
  readonly #thrown = new Map<string, Cause.Cause<unknown>>()
  /** A replayed failure whose class is not known, so that `instanceof` may send the code another way. */
  #unclassed: StepFailed | undefined
  #isFailing = false

  constructor(parts: StepsParts) {
    this.#parts = parts
  }

  get isRunning(): boolean {
    return this.#running.size > 0
  }

  run<R>(
    name: string,
    work: StepWork<unknown, unknown, R, never>,
    options: AnyStepOptions
  ): Effect.Effect<unknown, unknown, R>
  run(name: string, work: StepWork<unknown, unknown, never>, options: AnyStepOptions) {
    return Effect.uninterruptibleMask((restore) =>
      Effect.withFiber((fiber) => {
        if (this.#parts.emitter.isOver) return Effect.interrupt
        const outer = fiber.getRef(EnclosingStep)
        if (outer?.hasFailed()) return restore(Effect.never)
        const call: StepCall = {
          name,
          options,
          outer,
          services: fiber.context,
          work: (context) => restore(Effect.isEffect(work) ? work : work(context))
        }
        const checked = Result.try(() => this.#check(call))
        if (Result.isFailure(checked)) return this.#misused(checked.failure)
        this.#calls.set(name, call)
        if (options.compensate) this.#parts.onUndoable?.(call)
        // A step that has failed or was interrupted may be asked for again under its name.
        return Effect.onError(restore(this.#outcome(call, 1)), () =>
          Effect.sync(() => this.#calls.get(name) === call && this.#calls.delete(name))
        )
      })
    )
  }

  /** The replay has gone another way than the run that it follows, over an error's class. */
  get divergence(): Misuse | undefined {
    const skipped = this.#unclassed && this.#parts.journal.skippedStep()
    return skipped === undefined
      ? undefined
      : new Misuse(
          `The replay did not come to the recorded step "${skipped}". The step "${this.#unclassed?.name}" had failed with a ${this.#unclassed?.error.class}: name that class in its \`errors\` option.`
        )
  }

  interrupt(): void {
    for (const { current } of this.#running.values()) current.interrupt()
  }

  /** Asks the running tries to stop. The effect waits a bounded time for their outcomes, which are recorded. */
  windDown(): Effect.Effect<unknown> {
    const running = [...this.#running.values()]
    for (const { current, call } of running) this.#windDown(current, call)
    const finished = Effect.all(running.map(({ current }) => current.finished))
    // The second is for the finalizers of a try that was interrupted at the last moment.
    return waitAtMost(this.#parts.host.limits.settleMillis + 1_000, finished)
  }

  #check({ name, options, outer, services }: StepCall): void {
    if (typeof name !== "string") throw new Misuse("A step's name must be a string")
    const refuse = (why: string) => new Misuse(`The step "${name}" ${why}`)
    if (this.#calls.has(name)) throw new Misuse(`The step name "${name}" is used twice in one turn`)
    checkOutsideTransaction(this.#parts.host, services, `The step "${name}"`)
    if (options.isTransaction) sharedDatabase(this.#parts.host, services, name)
    const { retry, timeout } = options
    const isCompensated = undoOf(options) === "compensate"
    if (timeout !== undefined) millisOf(timeout, `The timeout of the step "${name}"`)
    if (retry && !(retry.times >= 0)) throw refuse("needs a number as retry.times")
    const isDelayed = retry && millisOf(retry.delay ?? 0, `The retry.delay of the step "${name}"`) > 0
    if ((isCompensated || isDelayed) && !this.#parts.canResume)
      throw refuse(
        `has ${isCompensated ? "compensate" : "retry.delay"}, which needs an agent with onCrash: "resume"`
      )
    // A replay does not enter a step that has an outcome, and so could not find the compensation again.
    if (isCompensated && outer)
      throw refuse(`is inside the step "${outer.path.at(-1)}": give compensate to the outermost step`)
  }

  #misused(error: unknown): Effect.Effect<never> {
    this.#parts.host.fail(error)
    return Effect.interrupt
  }

  #outcome(call: StepCall, tries: number): Effect.Effect<unknown, unknown> {
    const { name, outer } = call
    const { journal, onOutcome } = this.#parts
    const asked = journal.ask({
      key: stepKey(name),
      within: outer?.path,
      begin: () => this.#begin(call, tries),
      leave: () => this.#leave(call)
    })
    return Effect.flatMap(asked, (outcome) => {
      // The commit is shown before its writer is told, and the next try must not take this one for running.
      this.#running.delete(name)
      onOutcome(name)
      if (outcome.type === "StepRecorded") return this.#valueOf(call, outcome)
      return outcome.type === "StepFailed" ? this.#afterFailure(call, tries, outcome) : Effect.interrupt
    })
  }

  #valueOf({ name, options }: StepCall, recorded: StepRecorded) {
    return Effect.catch(restoreValue(recorded, options.schema), (why) =>
      this.#misused(new Misuse(`The value of the step "${name}" does not fit its schema: ${why}`))
    )
  }

  #afterFailure(call: StepCall, tries: number, failed: StepFailed): Effect.Effect<unknown, unknown> {
    const { name, options } = call
    const id = `${name}#${failed.try}`
    const thrown = this.#thrown.get(id)
    this.#thrown.delete(id)
    if (failed.retryMillis !== undefined) {
      const delay =
        failed.retryMillis > 0 ? this.#parts.waits.beforeRetry(name, id, failed.retryMillis) : Effect.void
      return Effect.andThen(delay, () => this.#outcome(call, tries + 1))
    }
    if (thrown === undefined && failed.error.class !== undefined && !classOf(failed.error, options.errors))
      this.#unclassed = failed
    const error = thrown ? Cause.squash(thrown) : restoreError(failed.error, options.errors)
    this.lastFailure = { name, error }
    this.#isFailing = true
    setImmediate(() => (this.#isFailing = false))
    if (thrown) return Effect.failCause(thrown)
    return failed.defect ? Effect.die(error) : Effect.fail(error)
  }

  /** A try that is still running from an earlier call under this name is joined instead. */
  #begin(call: StepCall, tries: number): void {
    const { name, options, outer, services } = call
    const { host, emitter, journal, keyOf } = this.#parts
    if (this.#running.has(name) || emitter.isOver) return
    const { divergence } = this
    if (divergence) return host.fail(divergence)
    const startedAt = host.clock.currentTimeMillisUnsafe()
    const undo = undoOf(options)
    const { isTransaction = false } = options
    const millis = () => Math.round(host.clock.currentTimeMillisUnsafe() - startedAt)
    const observed = (context: StepContext | TransactionContext) =>
      Effect.withFiber((fiber) =>
        fiber.getRef(Telemetry).observe({ kind: "step", name, attributes: {} }, call.work(context))
      )
    const transactional = ({ key, signal, try: number }: StepContext) =>
      transact(host, sharedDatabase(host, services, name), signal, (query) =>
        Effect.map(observed({ key, signal, try: number, query }), (value) =>
          this.#eventOf(call, current, tries, Exit.succeed(value), millis())
        )
      )
    const work = isTransaction ? transactional : observed
    const current: Try = new Try({
      isTransaction,
      name,
      number: journal.failuresOf(name) + 1,
      outer,
      services,
      key: () => keyOf(name),
      timeoutMillis: options.timeout === undefined ? undefined : millisOf(options.timeout, "timeout"),
      work: undo
        ? (context) =>
            Effect.andThen(
              emitter.commit({
                type: "Record",
                event: { type: "StepStarted", name, undo, atomic: isTransaction || undefined }
              }),
              () => work(context)
            )
        : work,
      onEnd: (exit, isCutShort) => {
        if (Exit.isFailure(exit)) this.#abandonInside(name, current.hasTimedOut)
        // The turn's end aborts what it has begun, and a call that was aborted may have gone through.
        if (isCutShort || (Exit.isFailure(exit) && emitter.isOver))
          return this.#endWithoutOutcome(name, current)
        if (isTransaction && Exit.isSuccess(exit)) return this.#finish(name, current)
        const event = Result.try(() => this.#eventOf(call, current, tries, exit, millis()))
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
    millis: number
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
      return { type: "StepRecorded", name, ...stored, millis, within }
    }
    const thrown = Cause.squash(exit.cause)
    if (thrown instanceof Misuse) throw thrown
    const defect = !Cause.hasFails(exit.cause) || undefined
    const error = recordError(thrown, options.errors)
    // An error of a class that is declared is raised from its record on the first run too.
    if (!options.errors?.some((kind) => thrown instanceof kind)) this.#thrown.set(current.id, exit.cause)
    const retryMillis = options.retry && !defect ? retryDelay(options.retry, tries, thrown) : undefined
    return { type: "StepFailed", name, try: current.try, error, defect, retryMillis, millis, within }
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

  /** The next try asks for the inner steps again, and gets the outcome of any that is still running. */
  #abandonInside(name: string, hasTimedOut: boolean): void {
    for (const [inner, { outer }] of this.#calls) if (outer?.path.includes(name)) this.#calls.delete(inner)
    this.#parts.host.fork(this.#parts.journal.dismiss(name))
    if (hasTimedOut)
      for (const { current, call } of this.#running.values())
        if (call.outer?.path.includes(name)) current.interrupt()
  }

  /** The code that asked was interrupted. */
  #leave({ name, outer }: StepCall): Effect.Effect<void> {
    const running = this.#running.get(name)
    if (running === undefined) return Effect.void
    const { current, call } = running
    if (this.#parts.emitter.isOver) return current.finished
    // Stopped for the failure of a step beside it, it would run twice once the step around them is tried again.
    if (outer && (this.#isFailing || outer.hasFailed())) return Effect.void
    if (call.options.compensate) return Effect.sync(() => this.#windDown(current, call))
    current.interrupt()
    return current.finished
  }

  #windDown(current: Try, { options }: StepCall): void {
    const { limits, fork } = this.#parts.host
    const millis = Math.min(limits.settleMillis, options.compensate ? Infinity : briefSettleMillis)
    current.abort()
    fork(Effect.map(waitAtMost(millis, current.finished), () => current.interrupt()))
  }
}
