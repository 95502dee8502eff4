import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { checkStore } from "../../../src/testing.ts"
import { describeStores, freshStore, serverKinds } from "../../support/databases.ts"

const expectContractKept = async (url) => {
  const report = await Effect.runPromise(checkStore(storeFromUrl(url)))
  expect(report.passed, report.summary).toBe(true)
}

describeStores(serverKinds, (kind) => {
  test("the store keeps the contract", async () => expectContractKept(await freshStore(kind)))
})

describeStores(["postgres"], (kind) => {
  test("the store keeps the contract without relying on a session", async () => {
    const url = new URL(await freshStore(kind))
    url.searchParams.set("pooler", "true")
    await expectContractKept(url.href)
  })
})
