/** A conversation: each line is a message in one context, or the answer to the question that is open. */
import { createInterface } from "node:readline"
import * as Effect from "effect/Effect"
import { userMessage } from "../../application/client/message.ts"
import { isInterrupted } from "../../domain/protocol/index.ts"
import { outcomeOf } from "./describe.ts"
import type { AgentInput } from "./flags.ts"
import { clientFor, command, saveIfAsked, type Saving } from "./run-calls.ts"
import { remark } from "./terminal.ts"
import { Transcript } from "./transcript.ts"

interface Thread {
  readonly task: string | undefined
  readonly context: string | undefined
}

/** Asks for the next line, which is `undefined` once the input has ended. */
const prompter = Effect.map(
  Effect.acquireRelease(
    Effect.sync(() =>
      createInterface({
        input: process.stdin,
        output: process.stderr,
        terminal: process.stdin.isTTY ?? false
      })
    ),
    (reader) => Effect.sync(() => reader.close())
  ),
  (reader) => {
    let isPrompting = process.stdin.isTTY
    // While it edits a line, the terminal sends Ctrl-C as a key and not as a signal.
    reader.on("SIGINT", () => process.kill(process.pid, "SIGINT")).on("close", () => (isPrompting = false))
    const lines = reader[Symbol.asyncIterator]()
    return (prompt: string) =>
      Effect.promise(async () => {
        reader.setPrompt(prompt)
        if (isPrompting) reader.prompt(true)
        const line = await lines.next()
        return line.done ? undefined : line.value.trim()
      })
  }
)

export const runChat = Effect.fnUntraced(function* (input: AgentInput & Saving & Thread) {
  const client = yield* clientFor(input)
  const ask = yield* prompter
  let { task: taskId, context: contextId } = input
  let transcript = new Transcript(input.json)
  remark(`Talking with ${client.card.name}. Ctrl-D leaves.`)

  const say = Effect.fnUntraced(function* (text: string) {
    if (taskId === undefined) transcript = new Transcript(input.json)
    const response = yield* transcript.follow(
      client.stream({ message: userMessage(text, { taskId, contextId }) }),
      client
    )
    const { task, message } = response
    contextId = (task ?? message)?.contextId || contextId
    taskId = task && isInterrupted(task.status.state) ? task.id : undefined
    if (taskId === undefined) yield* Effect.andThen(saveIfAsked(input, response), outcomeOf(task))
  })

  while (true) {
    const line = yield* ask(taskId === undefined ? "> " : "answer> ")
    if (line === undefined) break
    if (line === "") continue
    yield* Effect.catch(say(line), (error) =>
      Effect.sync(() => {
        remark(error.message)
        // The task has ended or gone meanwhile, so no answer will do.
        if (error._tag === "TaskNotFound" || error._tag === "UnsupportedOperation") taskId = undefined
      })
    )
  }
  if (taskId !== undefined) remark(`Task ${taskId} still waits: answer with --task ${taskId}`)
}, command)
