/** The options and errors of a turn's steps and waits. */
import * as Data from "effect/Data"
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { StandardSchemaV1 } from "effect/StandardSchema"
import type { Query } from "../store/app-database.ts"

/** A step or a wait ran out of time. */
export class TimedOut extends Data.TaggedError("TimedOut")<{ readonly message: string }> {}

/** A signal's value does not fit the schema that its wait gave. The signal has been taken all the same. */
export class InvalidSignal extends Data.TaggedError("InvalidSignal")<{ readonly message: string }> {}

/** An Effect Schema, or any Standard Schema such as Zod's or Valibot's. */
export type ValueSchema<A> = Schema.Codec<A, unknown> | StandardSchemaV1<unknown, A>

/** A class of errors, for a step's `errors`. */
export type ErrorClass = abstract new (...args: never) => Error

/** What a step's work is handed. */
export interface StepContext {
  /** For an outside service's idempotency key: the same on every try, and unique to the task, turn and step. */
  readonly key: string
  /** Aborted when the step times out, or its turn is over. */
  readonly signal: AbortSignal
  /** From 1. A try that a crash cut short keeps its number. */
  readonly try: number
}

/** What a step's `compensate` is handed beside the step's value. */
export interface CompensationContext extends StepContext {
  /** The `key` of the step that is being undone, by which to find out what became of it. */
  readonly stepKey: string
}

/** What the work of `turn.transaction` is handed. */
export interface TransactionContext extends StepContext {
  /** Runs a statement inside the transaction. */
  readonly query: Query
}

/** When and how often a failed step is tried again. The tries are counted in the log. */
export interface RetryOptions<E = unknown> {
  /** How often to try again after the first failure. */
  readonly times: number
  /** Before the first retry. None unless given. */
  readonly delay?: Duration.Input | undefined
  /** Multiplies the delay after each retry. 2 unless given. */
  readonly factor?: number | undefined
  /** One hour, or `delay` if that is longer, unless given. */
  readonly maxDelay?: Duration.Input | undefined
  /** Whether an error is worth another try. Unless given, all are but a `TurnFailure` that is not `transient`. */
  readonly while?: ((error: E) => boolean) | undefined
}

/** How a step is stored, retried, timed out and undone. */
export interface StepOptions<A, E = unknown, R = never> {
  /** How to store a value that is not plain JSON. */
  readonly schema?: ValueSchema<A> | undefined
  /** Classes whose errors are raised as instances of them on replay too. */
  readonly errors?: ReadonlyArray<ErrorClass> | undefined
  readonly retry?: RetryOptions<E | TimedOut> | undefined
  /** For each try, which then fails with `TimedOut`. */
  readonly timeout?: Duration.Input | undefined
  /**
   * Undoes the step if its task is canceled, fails or is rejected. The value is missing if the step began and it is
   * not known how it ended.
   */
  readonly compensate?:
    | ((value: A | undefined, context: CompensationContext) => Effect.Effect<unknown, unknown, R>)
    | undefined
  /** 20 times, from one second up to an hour apart, unless given. */
  readonly compensateRetry?: RetryOptions | undefined
}

/** How long a wait may last. */
export interface WaitOptions {
  /** After this long, or at this time, the wait fails with `TimedOut`. It has no end unless given. */
  readonly timeout?: Duration.Input | Date | undefined
}

/** The options of `turn.waitFor`. */
export interface SignalOptions<A> extends WaitOptions {
  /** A value that does not fit it fails the wait with `InvalidSignal`. */
  readonly schema?: ValueSchema<A> | undefined
}

/** What a step runs: an Effect, or a function that makes one from the step's context. */
export type StepWork<A, E, R, Given = StepContext> =
  | Effect.Effect<A, E, R>
  | ((context: Given) => Effect.Effect<A, E, R>)

/** The type of `turn.step` and `turn.transaction`. Only a step with a `timeout` can fail with `TimedOut`. */
export interface Step<Given = StepContext> {
  // Without `NoInfer`, a step that has no `compensate` would take its `R2` from where it is used.
  <A, E, R, R2 = never>(
    name: string,
    work: StepWork<A, E, R, Given>,
    options?: ValueSchema<A> | (StepOptions<A, E, R2> & { readonly timeout?: undefined })
  ): Effect.Effect<A, E, R | NoInfer<R2>>
  <A, E, R, R2 = never>(
    name: string,
    work: StepWork<A, E, R, Given>,
    options: StepOptions<A, E, R2>
  ): Effect.Effect<A, E | TimedOut, R | NoInfer<R2>>
}
