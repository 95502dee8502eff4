import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import { storeFromUrl } from "../../src/stores.ts"
import { checkStore } from "../../src/testing.ts"
import { describeStores, freshStore, serverKinds } from "../support/databases.ts"

describeStores(serverKinds, (kind) => {
  test("the store keeps the contract", async () => {
    const report = await Effect.runPromise(checkStore(storeFromUrl(await freshStore(kind))))
    expect(report.passed, report.summary).toBe(true)
  })
})
