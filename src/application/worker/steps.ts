/** Recorded steps: work that a turn does once, however often it is started. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Resumption } from "../../domain/task/resume.ts"
import { Telemetry } from "../../ports/telemetry.ts"
import { copyOf } from "../ledger/values.ts"
import type { Emitter } from "./emitter.ts"
import { stepValueOf } from "./output.ts"

/** The steps that a fiber is inside, outermost first. Writes carry them, to outlive a crash if one finishes. */
export const EnclosingSteps = Context.Reference<ReadonlyArray<string> | undefined>(
  "a2a-ledger/EnclosingSteps",
  {
    defaultValue: () => undefined
  }
)

export class Steps {
  readonly #emitter: Emitter
  /** The values of earlier attempts' steps, and of this one's inside a step that may yet fail and be tried again. */
  readonly #recorded: Map<string, { readonly value?: Schema.Json | undefined }>
  readonly #owed: Set<Resumption["owed"][number]>
  readonly #owedByStep = new Map<string, Array<Resumption["owed"][number]>>()
  /** Each step that has begun, with those that began inside it. */
  readonly #begun = new Map<string, Array<string>>()

  constructor(emitter: Emitter, resumption: Resumption | undefined) {
    this.#emitter = emitter
    this.#recorded = new Map(resumption?.recorded)
    this.#owed = new Set(resumption?.owed)
    for (const update of this.#owed) {
      for (const step of update.steps ?? []) {
        if (this.#owedByStep.get(step)?.push(update) === undefined) this.#owedByStep.set(step, [update])
      }
    }
  }

  /** Without a schema, a recorded value is trusted to be what the same code returned before. */
  run<A, E, R>(
    name: string,
    effect: Effect.Effect<A, E, R>,
    schema?: Schema.Codec<A, unknown>
  ): Effect.Effect<A, E, R>
  run<E, R>(name: string, effect: Effect.Effect<unknown, E, R>, schema?: Schema.Codec<unknown, unknown>) {
    return Effect.withFiber((fiber) => {
      if (this.#emitter.isOver) return Effect.interrupt
      if (typeof name !== "string") return Effect.die(new TypeError("A step's name must be a string"))
      if (this.#begun.has(name))
        return Effect.die(new Error(`The step name "${name}" is used twice in one turn`))
      const enclosing = fiber.getRef(EnclosingSteps) ?? []
      for (const outer of enclosing) this.#begun.get(outer)?.push(name)
      this.#begun.set(name, [])
      const json = schema && Schema.toCodecJson(schema)
      const recorded = this.#recorded.get(name)
      if (recorded === undefined) return this.#record(name, enclosing, effect, json)
      return Effect.map(this.restore(this.#owedByStep.get(name) ?? []), () =>
        json ? Schema.decodeUnknownSync(json)(recorded.value) : copyOf(recorded.value)
      )
    })
  }

  /** Puts back finished steps' output that a reset took out: these writes, or all that are left. */
  restore(updates: Iterable<Resumption["owed"][number]> = this.#owed): Effect.Effect<void> {
    if (this.#owed.size === 0) return Effect.void
    return Effect.forEach(
      [...updates],
      (update) => (this.#owed.delete(update) ? this.#emitter.emit({ type: "Write", update }) : Effect.void),
      { discard: true }
    )
  }

  /** A step that did not finish may be tried again under its name, and so may reach its inner steps again. */
  #forget(name: string): void {
    for (const inner of this.#begun.get(name) ?? []) this.#begun.delete(inner)
    this.#begun.delete(name)
  }

  #record<E, R>(
    name: string,
    enclosing: ReadonlyArray<string>,
    effect: Effect.Effect<unknown, E, R>,
    json: Schema.Codec<unknown, Schema.Json> | undefined
  ) {
    return Effect.withFiber((fiber) => {
      const clock = fiber.getRef(Clock.Clock)
      const started = clock.currentTimeMillisUnsafe()
      const recorded = effect.pipe(
        Effect.provideService(EnclosingSteps, [...enclosing, name]),
        Effect.onError(() => Effect.sync(() => this.#forget(name))),
        Effect.tap((result) => {
          const value = stepValueOf(name, json ? Schema.encodeSync(json)(result) : result)
          if (enclosing.length > 0) this.#recorded.set(name, { value })
          const millis = Math.round(clock.currentTimeMillisUnsafe() - started)
          return this.#emitter.commit({ type: "RecordStep", step: { name, value, millis } })
        })
      )
      return fiber.getRef(Telemetry).observe({ kind: "step", name, attributes: {} }, recorded)
    })
  }
}
