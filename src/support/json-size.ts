/** How much memory JSON takes. Its length says little: `[{},{},…]` takes twenty times its own once it is parsed. */

/** Roughly what a parsed value takes besides its text. */
const bytesPerValue = 32

/** The memory to allow for JSON of so many bytes and values. */
export const weightOf = (bytes: number, values: number) => bytes + bytesPerValue * values

const [quote, backslash, comma, space] = [0x22, 0x5c, 0x2c, 0x20]
const isOpening = (code: number) => code === 0x5b || code === 0x7b
const isClosing = (code: number) => code === 0x5d || code === 0x7d

const endOfString = (text: string, start: number) => {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let before = end - 1
    while (text.charCodeAt(before) === backslash) before--
    if ((end - before) % 2 === 1) return end
  }
  return text.length
}

/** How many values parsing this text would build. For text that is not JSON, at least as many as come before the fault. */
export const countValues = (text: string): number => {
  let values = 1
  let previous = 0
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    if (code <= space) continue
    if (code === quote) at = endOfString(text, at)
    else if (code === comma || isOpening(code)) values++
    else if (isClosing(code) && isOpening(previous)) values--
    previous = code
  }
  return values
}

export const weighText = (text: string) => weightOf(text.length, countValues(text))

/** The weight of plain data. The walk stops once it is past `limit`. */
export const weigh = (value: unknown, limit = Infinity): number => {
  if (typeof value === "string") return weightOf(value.length, 1)
  let weight = weightOf(0, 1)
  if (typeof value !== "object" || value === null) return weight
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length && weight <= limit; index++)
      weight += weigh(value[index], limit - weight)
    return weight
  }
  for (const key in value) {
    if (weight > limit) break
    weight += key.length + weigh(Reflect.get(value, key), limit - weight)
  }
  return weight
}

/** Which limit a value is past, if any. It looks no further than the limits, so it is safe on any value. */
export const excessOf = (value: unknown, depth: number, values: number): "depth" | "values" | undefined => {
  let left = values
  const isWithin = (inner: unknown, levels: number): boolean => {
    if (inner !== undefined && --left < 0) return false
    if (typeof inner !== "object" || inner === null) return true
    const items: ReadonlyArray<unknown> = Array.isArray(inner) ? inner : Object.values(inner)
    return levels > 0 && items.every((item) => isWithin(item, levels - 1))
  }
  return isWithin(value, depth) ? undefined : left < 0 ? "values" : "depth"
}
