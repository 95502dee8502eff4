/** Where two JSON values differ. */
import * as Predicate from "effect/Predicate"

/** A side that lacks the path is `undefined`. */
export interface Difference {
  readonly path: string
  readonly before: unknown
  readonly after: unknown
}

const member = (path: string, key: string) =>
  /^[A-Za-z_]\w*$/.test(key) ? `${path}${path && "."}${key}` : `${path}[${JSON.stringify(key)}]`

const isList = (value: unknown): value is ReadonlyArray<unknown> => Array.isArray(value)

/** The order of an object's keys makes no difference. */
export function* differences(before: unknown, after: unknown, path = ""): Generator<Difference> {
  if (Object.is(before, after)) return
  if (isList(before) && isList(after)) {
    for (let index = 0; index < Math.max(before.length, after.length); index++) {
      yield* differences(before[index], after[index], `${path}[${index}]`)
    }
  } else if (Predicate.isObject(before) && Predicate.isObject(after)) {
    const [left, right] = [new Map(Object.entries(before)), new Map(Object.entries(after))]
    for (const key of new Set([...left.keys(), ...right.keys()])) {
      yield* differences(left.get(key), right.get(key), member(path, key))
    }
  } else yield { path, before, after }
}
