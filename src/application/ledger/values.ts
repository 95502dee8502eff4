/** Users' values on their way into the log and back out to them. Neither side may share an object with the other. */
import { getHeapStatistics } from "node:v8"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { countValues } from "../../support/json-size.ts"

/** More than a log takes by default. The log's own limit comes too late for a value whose copy would fill the heap. */
const mostValues = getHeapStatistics().heap_size_limit / 256

/** What JSON makes of a value, which is what the log will hold. */
export const asLogged = (value: unknown): unknown => {
  if (value === undefined) return undefined
  const text = JSON.stringify(value)
  if (text.length > 2 * mostValues && countValues(text) > mostValues)
    throw new RangeError("The value holds more JSON values than a task can: send such data as a file part")
  return JSON.parse(text)
}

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
