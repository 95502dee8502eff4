import { expect, test } from "vitest"
import { countValues, excessOf } from "../../src/support/json-size.ts"
import { endOfPiece } from "../../src/support/text.ts"

const built = (text) => {
  let values = 0
  JSON.parse(text, (_, value) => (values++, value))
  return values
}

test.each(
  [
    0,
    [],
    [[], {}, [{}]],
    { "a,[": '{"b":[1,2]}', "\\": "\\\\", c: ['\\"', "]", "", null] },
    { list: [{ a: [1, 2, { b: {} }] }, "["] }
  ].map((value) => [value])
)("the values of %j are counted as a parser builds them", (value) => {
  for (const text of [JSON.stringify(value), JSON.stringify(value, null, 2).replaceAll("[]", "[ ]")]) {
    const values = built(text)
    expect(countValues(text)).toBe(values)
    expect([excessOf(value, 9, values), excessOf(value, 9, values - 1)]).toEqual([undefined, "values"])
  }
})

test("a piece of text never ends inside a surrogate pair", () => {
  expect([2, 3, 4, 9].map((length) => endOfPiece("ab😀c", 0, length))).toEqual([2, 2, 4, 5])
})
