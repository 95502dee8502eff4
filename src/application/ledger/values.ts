/** Users' values on their way into the log and back out to them. Neither side may share an object with the other. */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"

/** What JSON makes of a value, which is what the log will hold. */
export const asLogged = (value: unknown): unknown =>
  value === undefined ? undefined : JSON.parse(JSON.stringify(value))

const isJsonObject = Schema.is(Schema.JsonObject)

/** Throws for what is no JSON object: that is a defect of the code that gave it. */
export const loggedObject = (value: unknown, what: string): Schema.JsonObject | undefined => {
  const logged = asLogged(value ?? undefined)
  if (logged === undefined || isJsonObject(logged)) return logged
  throw new TypeError(`${what} must be a JSON object`)
}

/** A deep copy of plain data. Unlike `structuredClone` it shares the strings, which may be whole files. */
export function copyOf<A>(value: A): A
export function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item: unknown) => copyOf(item))
  if (!Predicate.isObject(value)) return value
  const copy = { ...value }
  for (const key in copy) if (typeof copy[key] === "object") copy[key] = copyOf(copy[key])
  return copy
}
