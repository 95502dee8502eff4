import { expect, test } from "vitest"
import { Roster } from "../../src/support/roster.ts"
import { seeded } from "./random.ts"

test("a roster holds what a map would, in the same order, however much comes and goes", () => {
  const random = seeded(1)
  const [roster, map] = [new Roster(), new Map()]
  for (let step = 0; step < 5_000; step++) {
    const [key, leaves] = [random.below(20), random.below(2) === 0]
    for (const each of [roster, map]) {
      if (leaves) each.delete(key)
      else each.set(key, step)
    }
    expect([roster.size, roster.get(key), roster.values()]).toEqual([
      map.size,
      map.get(key),
      [...map.values()]
    ])
  }
})
