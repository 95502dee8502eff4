import { expect, test } from "vitest"
import { DeliverySlots } from "../../../src/application/push/slots.ts"

/** Each of these hosts takes all that it may, and never gives any back. */
const stall = (places, owner, hosts) => {
  for (let index = 0; index < hosts; index++) while (places.take({ owner, host: `${owner}-${index}` }));
}

test("thirty stalled hosts leave places for their owner's other hosts", () => {
  const places = new DeliverySlots([])
  stall(places, "ann", 30)
  expect(places.served).toMatchObject({ exceptHosts: { length: 30 }, exceptOwners: [] })
  expect(places.take({ owner: "ann", host: "quick" })).toBe(true)
})

test("a caller with any number of stalled hosts leaves places for others", () => {
  const places = new DeliverySlots([])
  stall(places, "ann", 5_000)
  expect(places.free).toBe(256)
  expect(places.served.exceptOwners).toEqual(["ann"])
  expect(places.take({ owner: "bob", host: "quick" })).toBe(true)
})

test("no more are given than there are", () => {
  const places = new DeliverySlots([])
  for (let owner = 0; owner < 10; owner++) stall(places, `${owner}`, 200)
  expect(places.free).toBe(0)
})
