import { expect, it } from "vitest"
import { describeStores, freshStore, sqlKinds } from "../../../support/databases.ts"
import { serve } from "../../../support/process.ts"
import { message, result } from "../../../support/rpc.ts"
import { inChromium, inspected } from "../support.ts"

const titles = "#tasks .title"

inChromium((open) => {
  it("undoes a search with Esc, and each filter with Back", async () => {
    const { url, send } = await inspected()
    await send("fail")
    await send({ message: message("hello", { contextId: "orders" }) })
    const page = await open(url)
    await page.locator("#search").pressSequentially("orders")
    await page.shows(titles).toEqual(["hello"])
    await page.keyboard.press("Escape")
    await page.shows(titles).toEqual(["hello", "fail"])
    expect(await page.locator("#search").inputValue()).toBe("")

    await page.getByLabel("State").selectOption("Failed")
    await page.shows(titles).toEqual(["fail"])
    for (const expected of [["hello", "fail"], ["hello"], ["hello", "fail"]]) {
      await page.goBack()
      await page.shows(titles).toEqual(expected)
    }
  })

  describeStores(sqlKinds, (kind) => {
    it("opens a task by the id on its row, though Enter came first and a filter was left over", async () => {
      const { url, send } = await inspected({ store: await freshStore(kind) })
      const taskId = await send("hello")
      await send("fail")
      const page = await open(`${url}#state=TASK_STATE_FAILED`)
      await page.shows(titles).toEqual(["fail"])
      const entered = Promise.withResolvers()
      await page.route("**/api/tasks?search=*", (route) => entered.promise.then(() => route.continue()))
      await page.locator("#search").fill(taskId.slice(-6))
      await page.keyboard.press("Enter")
      entered.resolve()
      await page.shows("h1").toEqual(["hello"])
    })
  })

  it("keeps rows in their places under the pointer", async () => {
    const { url, send } = await inspected()
    const taskId = await send("ask")
    const page = await open(url)
    await page.locator("#tasks a").hover()
    await send("new")
    await send({ message: message("this", { taskId }) })
    await page.shows("#tasks .state").toEqual(["completed"])
    await page.shows("#paging > *").toEqual(["2 tasks", "Show new"])
    await page.mouse.move(600, 300)
    await page.shows(titles).toEqual(["new", "ask"])
  })

  it("pages both ways, and counts the matches", async () => {
    const { url, send } = await inspected()
    await Promise.all(Array.from({ length: 104 }, (_, index) => send(index ? `hello ${index}` : "fail")))
    const page = await open(`${url}#state=TASK_STATE_COMPLETED`)
    await page.shows("#paging > *").toEqual(["103 matches", "Older"])
    await page.locator("#older").click()
    await page.shows("#paging > *").toEqual(["103 matches", "Newer", "Older"])
    const second = await page.locator(titles).allTextContents()
    await page.locator("#older").click()
    await page.shows(titles).toHaveLength(3)
    await page.locator("#newer").click()
    await page.shows(titles).toEqual(second)
  })

  it("gives a narrow screen to the list or to the task", async () => {
    const { url, send } = await inspected()
    const page = await open(url, { viewport: { width: 400, height: 700 } })
    await page.shows("#tasks .command").toEqual([expect.stringMatching(/^a2a-ledger send /)])
    const advice = await page.locator("#tasks .command").boundingBox()
    expect(advice.y + advice.height).toBeLessThan(700)
    expect((await page.locator("#tasks").boundingBox()).height).toBeGreaterThan(400)

    await send("steps 2 0")
    await page.locator("#tasks a").click()
    await page.locator(".span.step").first().waitFor()
    expect(await page.locator("main").evaluate((main) => [main.clientHeight, main.scrollWidth])).toEqual([
      700, 400
    ])
    await page.locator("#back").click()
    await page.locator("#tasks a").waitFor()
  })

  it("says that it is stale while its server is stopped, and shows no rows of another filter", async () => {
    const server = await serve(["--demo", "--store", "memory", "--inspector"])
    const [, url] = await server.printed(/The inspector is at (\S+)\n/)
    for (const text of ["hello", "fail"]) await result(server.url, "SendMessage", { message: message(text) })
    const page = await open(url)
    await page.shows(titles).toHaveLength(2)
    server.child.kill("SIGSTOP")
    await page.getByLabel("State").selectOption("Failed")
    await page.shows("#liveness").toEqual(["Stale"])
    await page.shows(`${titles}:visible`).toEqual([])
    server.child.kill("SIGCONT")
    await page.shows(`${titles}:visible, #liveness`).toEqual(["Live", "fail"])
  })
})
