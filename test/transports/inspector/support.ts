/** An engine with its inspector, and a headless Chromium to look at it. */
import { existsSync } from "node:fs"
import { delimiter, join } from "node:path"
import { setTimeout } from "node:timers/promises"
import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import { chromium } from "playwright-core"
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Engine } from "../../../src/index.ts"
import { serveInspector } from "../../../src/inspector.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { engineLayer, runtimeOf } from "../../support/engine.ts"

const InspectorUrl = Context.Service("InspectorUrl")

export const apiOf = (url) => {
  const get = (path, query = {}) => fetch(`${url}api/${path}?${new URLSearchParams(query).toString()}`)
  return { get, api: async (path, query) => (await get(path, query)).json() }
}

/** `send` gives the task's id once the task is at rest. */
export const inspected = async ({ agent = demo, store = "memory", logBytes, ...options } = {}) => {
  const runtime = runtimeOf(
    Layer.provideMerge(
      Layer.effect(InspectorUrl, serveInspector({ logBytes, store })),
      engineLayer(agent, { store: storeFromUrl(store), ...options })
    )
  )
  const run = runtime.runPromise
  const [url, engine] = [String(await run(InspectorUrl)), await run(Engine)]
  // The ids of one millisecond are in no order, so the next task must begin in another.
  const send = async (...request) => setTimeout(2, (await run(engine.send(...request))).task.id)
  return { url, engine, run, send, ...apiOf(url), stop: () => runtime.dispose() }
}

const executablePath =
  process.env.CHROMIUM_PATH ??
  ["chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
    .find(existsSync)

const args = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--no-first-run"
]

/** `open` gives a page, whose `asked` are all that it asked for. A script error or a breach of policy fails the test. */
export const inChromium = (body) => {
  if (executablePath === undefined) {
    const advice = "Chromium is missing: install it (apt-get install chromium), or set CHROMIUM_PATH."
    if (process.env.CI) throw new Error(advice)
    console.warn(`${advice} The page's tests are skipped.`)
  }
  describe.skipIf(executablePath === undefined)("in Chromium", () => {
    let browser
    beforeAll(async () => void (browser = await chromium.launch({ executablePath, args })))
    afterAll(() => browser?.close())
    body(async (url, options) => {
      const page = await browser.newPage(options)
      const [faults, requests] = [[], []]
      page.on("pageerror", (error) => faults.push(error))
      page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()))
      page.on("request", (request) => requests.push(request.url()))
      onTestFinished(async () => {
        await page.close()
        expect(faults).toEqual([])
      })
      await page.goto(url)
      const shows = (selector) => expect.poll(() => page.locator(selector).allTextContents())
      return Object.assign(page, { shows, asked: requests })
    })
  })
}
