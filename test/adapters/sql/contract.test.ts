import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { checkStore } from "../../../src/testing.ts"
import { describeStores, freshStore, serverKinds } from "../../support/databases.ts"

const expectContractKept = async (url, sendsHints = false) => {
  const store = storeFromUrl(url)
  const { verdicts, summary } = await Effect.runPromise(
    checkStore(store, sendsHints ? { otherNode: store } : {})
  )
  const unpassed = verdicts.filter(({ outcome }) => outcome !== "passed").map(({ check }) => check)
  expect(unpassed, summary).toEqual(sendsHints ? [] : ["hints"])
}

describeStores(serverKinds, (kind) => {
  test("the store keeps the contract", async () =>
    expectContractKept(await freshStore(kind), kind === "postgres"))
})

describeStores(["postgres"], (kind) => {
  test("the store keeps the contract without relying on a session", async () => {
    const url = new URL(await freshStore(kind))
    url.searchParams.set("pooler", "true")
    await expectContractKept(url.href)
  })
})
