import { expect, test } from "vitest"
import { DeliverySlots } from "../../../src/application/push/slots.ts"

/** Each of these hosts takes all that it may, and never gives any back. */
const stall = (slots, owner, hosts) => {
  for (let index = 0; index < hosts; index++) while (slots.take({ owner, host: `${owner}-${index}` }));
}

test("thirty stalled hosts leave slots for their owner's other hosts", () => {
  const slots = new DeliverySlots([])
  stall(slots, "ann", 30)
  expect(slots.exhausted).toMatchObject({ exceptHosts: { length: 30 }, exceptOwners: [] })
  expect(slots.take({ owner: "ann", host: "quick" })).toBe(true)
})

test("a caller with any number of stalled hosts leaves slots for others", () => {
  const slots = new DeliverySlots([])
  stall(slots, "ann", 5_000)
  expect(slots.free).toBe(256)
  expect(slots.exhausted.exceptOwners).toEqual(["ann"])
  expect(slots.take({ owner: "bob", host: "quick" })).toBe(true)
})

test("no more are given than there are", () => {
  const slots = new DeliverySlots([])
  for (let owner = 0; owner < 10; owner++) stall(slots, `${owner}`, 200)
  expect(slots.free).toBe(0)
})
