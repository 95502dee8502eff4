/** Random agent programs, as trees. Each part is given the value of the part before it. */
import { hash } from "node:crypto"
import { noAnswer } from "../../../../src/testing.ts"
import { seeded } from "../../../support/random.ts"

const threeDays = 3 * 86_400_000

/** A step is named after what it is given, so that a run that strays comes to steps of other names. */
export const nameOf = ({ id }, input) => `${id}-${hash("sha256", input).slice(0, 6)}`

export const generate = (seed) => {
  const { below, chance, pick } = seeded(seed)
  const signals = []
  const messages = ["go"]
  let count = 0

  /** `hops`: how often its code yields once it has its outcome. `say`: what it then shows. */
  const leaf = (kind, { isNested }) => ({
    kind,
    id: `${kind}${++count}`,
    hops: pick([0, 0, 0, 1, 4]),
    say: isNested ? undefined : pick([undefined, "append", "append", "status"])
  })

  const stepOptions = ({ isNested }) => ({
    failures: pick([0, 0, 0, 0, 1, 1, 2]),
    retry: chance(0.55)
      ? { times: 1 + below(2), delay: pick([0, 0, 10, isNested ? 300 : 60_000]) }
      : undefined,
    timeout: chance(0.15) ? pick([15, 25]) : undefined,
    isCompensated: !isNested && chance(0.4)
  })

  const step = (place) => ({
    ...leaf("step", place),
    ...stepOptions(place),
    millis: pick([0, 0, 10, 10, 20, 30, 400]),
    /** How long it takes to stop when it is interrupted. */
    linger: pick([0, 15]),
    writes: chance(0.3),
    mayBeStopped: place.mayBeStopped
  })

  const nest = (depth, place) => {
    const options = stepOptions(place)
    const mayBeStopped = place.mayBeStopped || options.timeout !== undefined
    return { ...leaf("nest", place), ...options, body: part(depth - 1, { isNested: true, mayBeStopped }) }
  }

  const wait = (place) => {
    const kind = pick(["sleep", "sleep", "signal", "signal", "question"])
    const node = { ...leaf(kind, place), millis: pick([10, 20, 300, 5_000, place.isNested ? 30 : threeDays]) }
    if (kind === "signal" && chance(0.8))
      signals.push({ name: node.id, value: node.id, after: pick([undefined, 0, 10, 20, 2_000]) })
    if (kind === "question") messages.push(chance(0.7) ? `answer${count}` : noAnswer)
    return node
  }

  const part = (depth, place) => {
    if (depth === 0 || count > 9) return chance(0.7) ? step(place) : wait(place)
    const kind = pick([
      "sequence",
      "sequence",
      "all",
      "race",
      "race",
      "pool",
      "catch",
      "nest",
      "nest",
      "leaf"
    ])
    if (kind === "leaf") return part(0, place)
    if (kind === "nest") return nest(depth, place)
    // Inside a step, the loser of a race and the sibling of a caught failure are stopped, and run again on a retry.
    const stops = place.isNested && (kind === "race" || kind === "catch")
    const inner = { ...place, mayBeStopped: place.mayBeStopped || stops }
    const length = kind === "catch" ? 2 : kind === "pool" ? 3 + below(2) : 2 + below(2)
    return { kind, parts: Array.from({ length }, () => part(depth - 1 - below(depth), inner)) }
  }

  const top = { isNested: false, mayBeStopped: false }
  // Steps inside a step that is tried again have the most ways to go wrong, and would be rare by chance.
  const retried = () => {
    const inside = { isNested: true, mayBeStopped: false }
    const body = { kind: pick(["all", "pool"]), parts: [step(inside), nest(2, inside), part(1, inside)] }
    return { ...leaf("nest", top), ...stepOptions(top), retry: { times: 2 }, timeout: undefined, body }
  }
  const first = chance(0.2) ? retried() : part(3, top)
  const guarded = chance(0.7) ? { kind: "catch", parts: [first, step(top)] } : first
  const program = { kind: "sequence", parts: [guarded, part(1, top), step(top)] }
  return { program, messages, signals }
}
