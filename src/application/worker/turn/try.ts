/** One try of a step: its work on a fiber of its own, which may outlive whoever asked for it. */
import * as Cause from "effect/Cause"
import type * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { type StepContext, TimedOut } from "../../../ports/agent/steps.ts"
import { type Enclosing, EnclosingStep } from "./run.ts"

export interface TryPlan {
  readonly name: string
  readonly number: number
  readonly isTransaction: boolean
  readonly outer: Enclosing | undefined
  readonly key: () => string
  readonly services: Context.Context<never>
  /** It runs uninterruptibly but for where it says otherwise, so that a value that it does reach is never lost. */
  readonly work: (context: StepContext) => Effect.Effect<unknown, unknown>
  readonly timeoutMillis: number | undefined
  /** Called once. A try that is cut short has no outcome: a call that was aborted may have gone through. */
  readonly onEnd: (exit: Exit.Exit<unknown, unknown>, isCutShort: boolean) => void
}

// Made once: a reason's stack trace would cost more than the rest of a step.
const stopped = new DOMException("The step was stopped", "AbortError")

export class Try implements Enclosing, StepContext {
  readonly path: ReadonlyArray<string>
  readonly try: number
  hasTimedOut = false
  readonly #plan: TryPlan
  readonly #finished = Deferred.makeUnsafe<void>()
  #fiber: Fiber.Fiber<unknown, unknown> | undefined
  #timer: Fiber.Fiber<void> | undefined
  #controller: AbortController | undefined
  #state: "running" | "succeeded" | "failed" = "running"

  constructor(plan: TryPlan) {
    this.#plan = plan
    this.path = [...(plan.outer?.path ?? []), plan.name]
    this.try = plan.number
  }

  get id(): string {
    return `${this.#plan.name}#${this.try}`
  }

  get isTransaction(): boolean {
    return this.#plan.isTransaction
  }

  get key(): string {
    return this.#plan.key()
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal
  }

  /** Its outcome is in the log, or it has none. */
  get finished(): Effect.Effect<void> {
    return Deferred.await(this.#finished)
  }

  /** Its work has come to an end, which may be long after it timed out. */
  get stopped(): Effect.Effect<unknown> {
    return this.#fiber ? Fiber.await(this.#fiber) : Effect.void
  }

  get wasAborted(): boolean {
    return this.#controller?.signal.aborted ?? false
  }

  hasFailed(): boolean {
    return this.#state === "failed"
  }

  start(): void {
    const { services, work, timeoutMillis } = this.#plan
    const fork = Effect.runForkWith(services)
    if (timeoutMillis !== undefined)
      this.#timer = fork(Effect.map(Effect.sleep(timeoutMillis), () => this.#timeOut()))
    const enclosed = Effect.provideService(
      Effect.suspend(() => work(this)),
      EnclosingStep,
      this
    )
    this.#fiber = fork(enclosed, { uninterruptible: true })
    this.#fiber.addObserver((exit) => this.#conclude(exit))
  }

  /** Asks the work to stop, through its signal. */
  abort(reason: unknown = stopped): void {
    ;(this.#controller ??= new AbortController()).abort(reason)
  }

  interrupt(): void {
    this.abort()
    this.#fiber?.interruptUnsafe()
  }

  finish(): void {
    Deferred.doneUnsafe(this.#finished, Effect.void)
  }

  /** Work that ignores its signal is left behind. */
  #timeOut(): void {
    const error = new TimedOut({
      message: `The step "${this.#plan.name}" took more than ${this.#plan.timeoutMillis} ms`
    })
    this.#timer = undefined
    this.hasTimedOut = true
    this.#conclude(Exit.fail(error))
    this.abort(error)
    this.#fiber?.interruptUnsafe()
  }

  #conclude(exit: Exit.Exit<unknown, unknown>): void {
    if (this.#state !== "running") return
    this.#state = Exit.isSuccess(exit) ? "succeeded" : "failed"
    this.#timer?.interruptUnsafe()
    const isCutShort =
      Exit.isFailure(exit) && !this.hasTimedOut && (this.wasAborted || Cause.hasInterruptsOnly(exit.cause))
    this.#plan.onEnd(exit, isCutShort)
  }
}
