/** Recorded steps: work that a turn does once, however often it is started. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Resumption } from "../../domain/log/resume.ts"
import { Telemetry } from "../../ports/telemetry.ts"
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
  readonly #recorded: Resumption["recorded"] | undefined
  readonly #owed: Set<Resumption["owed"][number]>
  readonly #owedByStep = new Map<string, Array<Resumption["owed"][number]>>()
  readonly #begun = new Set<string>()

  constructor(emitter: Emitter, resumption: Resumption | undefined) {
    this.#emitter = emitter
    this.#recorded = resumption?.recorded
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
    return Effect.suspend(() => {
      if (this.#emitter.isOver) return Effect.interrupt
      if (this.#begun.has(name))
        return Effect.die(new Error(`The step name "${name}" is used twice in one turn`))
      this.#begun.add(name)
      const json = schema && Schema.toCodecJson(schema)
      const recorded = this.#recorded?.get(name)
      if (recorded === undefined) return this.#record(name, effect, json)
      return Effect.map(this.restore(this.#owedByStep.get(name) ?? []), () =>
        json ? Schema.decodeUnknownSync(json)(recorded.value) : recorded.value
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

  #record<E, R>(
    name: string,
    effect: Effect.Effect<unknown, E, R>,
    json: Schema.Codec<unknown, Schema.Json> | undefined
  ) {
    return Effect.withFiber((fiber) => {
      const clock = fiber.getRef(Clock.Clock)
      const started = clock.currentTimeMillisUnsafe()
      const recorded = effect.pipe(
        Effect.provideService(EnclosingSteps, [...(fiber.getRef(EnclosingSteps) ?? []), name]),
        // A step that did not finish may be tried again under its name.
        Effect.onError(() => Effect.sync(() => this.#begun.delete(name))),
        Effect.tap((result) => {
          const value = stepValueOf(name, json ? Schema.encodeSync(json)(result) : result)
          const millis = Math.round(clock.currentTimeMillisUnsafe() - started)
          return this.#emitter.commit({ type: "RecordStep", step: { name, value, millis } })
        })
      )
      return fiber.getRef(Telemetry).observe({ kind: "step", name, attributes: {} }, recorded)
    })
  }
}
