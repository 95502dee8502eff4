import { expect, it } from "vitest"
import { agent } from "../../src/promise.ts"
import { listen } from "../support/engine.ts"
import { serve, sqliteStore } from "../support/process.ts"
import { answerOf, events, message, post, result } from "../support/rpc.ts"

const send = async (url, sent) => (await result(url, "SendMessage", { message: sent })).task

it("acts once on a message that is delivered twice to a task, also after a restart", async () => {
  const flags = ["--demo", "--store", sqliteStore()]
  const first = await serve(flags)
  const { id } = await send(first.url, message("ask"))
  const again = message("ask", { taskId: id })
  const [asked, repeated] = await Promise.all([send(first.url, again), send(first.url, again)])
  expect(repeated).toEqual(asked)
  await first.stop()

  const { url } = await serve(flags)
  const frames = await Array.fromAsync(events(await post(url, "SendStreamingMessage", { message: again })))
  expect(frames.map(({ data }) => data.result.task)).toEqual([asked])
  const other = { ...again, parts: [{ text: "other content" }] }
  const ended = await send(url, other)
  expect(answerOf(ended)).toBe("other content")
  expect(await send(url, other)).toEqual(ended)
  expect((await send(url, { ...other, taskId: undefined })).id).not.toBe(id)
})

it("does not let the repeat of one approval answer the next question", async () => {
  const approver = agent({
    name: "Approver",
    description: "",
    onCrash: "resume",
    run: async (turn) => {
      for (const amount of [40, 4_000]) await turn.question(`pay-${amount}`, `Pay ${amount}?`)
    }
  })
  const { url } = await listen(approver)
  const yes = message("yes", { taskId: (await send(url, message("go"))).id })
  await send(url, yes)
  expect((await send(url, yes)).status.message.parts).toEqual([{ text: "Pay 4000?" }])
})
