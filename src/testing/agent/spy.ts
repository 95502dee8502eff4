/** Watches what an agent attempts. The engine drops what it must not store, so the log alone would hide it. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Agent } from "../../ports/agent/agent.ts"
import { type Turn, TurnFailure } from "../../ports/agent/turn.ts"

type Action = keyof Turn

const endings: ReadonlyArray<Action> = ["ask", "askForAuth", "reply", "complete", "reject", "fail", "cancel"]
const emissions: ReadonlyArray<Action> = ["artifact", "append", "stream", "step", "status", "awaitingAuth"]

export interface Observations {
  /** Calls of `run` and of `onCancel` that have not returned. */
  active: number
  turns: number
  parks: number
  readonly afterTheEnd: Array<string>
  readonly falseFailures: Array<string>
  readonly defects: Array<string>
}

export const spyOn = <R>(agent: Agent<R>) => {
  const seen: Observations = {
    active: 0,
    turns: 0,
    parks: 0,
    afterTheEnd: [],
    falseFailures: [],
    defects: []
  }

  const watched = <A, R2>(work: () => Effect.Effect<A, unknown, R2>, onError: (error: unknown) => void) =>
    Effect.suspend(() => {
      seen.active++
      return Effect.onExit(Effect.suspend(work), (exit) =>
        Effect.sync(() => {
          seen.active--
          if (Exit.isFailure(exit) && !Cause.hasInterruptsOnly(exit.cause)) onError(Cause.squash(exit.cause))
        })
      )
    })

  const run = (turn: Turn) => {
    let ending: Action | "returning" | undefined
    const notAFailure = () =>
      turn.canceled ? "being canceled" : ending?.startsWith("ask") ? `turn.${ending}` : undefined
    const note = (action: Action) => {
      const innocent = notAFailure()
      if (action === "fail" && innocent) seen.falseFailures.push(`it called turn.fail after ${innocent}`)
      else if (ending) seen.afterTheEnd.push(`it called turn.${action} after the turn had ended by ${ending}`)
      else if (endings.includes(action)) ending = action
      if (ending === action && action.startsWith("ask")) seen.parks++
    }
    const spied = new Proxy(turn, {
      get: (target, name) => {
        const member: unknown = Reflect.get(target, name)
        const action = [...endings, ...emissions].find((known) => known === name)
        if (action === undefined || typeof member !== "function") return member
        const act = (args: ReadonlyArray<unknown>): unknown => Reflect.apply(member, target, args)
        return (...args: ReadonlyArray<unknown>) => {
          const effect = act(args)
          return Effect.isEffect(effect)
            ? Effect.andThen(
                Effect.sync(() => note(action)),
                effect
              )
            : effect
        }
      }
    })
    seen.turns++
    return watched(
      () => Effect.tap(Effect.scoped(agent.run(spied)), () => Effect.sync(() => (ending ??= "returning"))),
      (error) => {
        const innocent = notAFailure()
        if (innocent) seen.falseFailures.push(`it failed with ${String(error)} after ${innocent}`)
        else if (!(error instanceof TurnFailure)) seen.defects.push(String(error))
      }
    )
  }

  const { onCancel } = agent
  const spiedAgent: Agent<R> = {
    ...agent,
    run,
    onCancel:
      onCancel &&
      ((canceled) =>
        watched(
          () => onCancel(canceled),
          (error) => seen.defects.push(`onCancel: ${String(error)}`)
        ))
  }
  return { agent: spiedAgent, seen }
}
