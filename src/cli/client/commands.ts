/** The commands that call an agent. */
import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { toggle } from "../flags.ts"
import { agentFlags, listFlags, messageFlags, save, taskFlags, threadFlags } from "./flags.ts"

const calls = Effect.promise(() => import("./run-calls.ts"))

const card = Command.make(
  "card",
  { ...agentFlags, extended: toggle("extended", "Get the card that a signed-in caller gets") },
  (input) => Effect.flatMap(calls, ({ runCard }) => runCard(input))
).pipe(Command.withDescription("Show an agent's card"))

const send = Command.make(
  "send",
  { ...messageFlags, noWait: toggle("no-wait", "Print the task's id as soon as there is one") },
  (input) => Effect.flatMap(calls, ({ runSend }) => runSend(input))
).pipe(Command.withDescription("Send a message to an agent and print its answer"))

const stream = Command.make("stream", messageFlags, (input) =>
  Effect.flatMap(calls, ({ runStream }) => runStream(input))
).pipe(Command.withDescription("Send a message and print the answer as it comes"))

const chat = Command.make("chat", { ...agentFlags, ...threadFlags, save }, (input) =>
  Effect.flatMap(
    Effect.promise(() => import("./run-chat.ts")),
    ({ runChat }) => runChat(input)
  )
).pipe(Command.withDescription("Talk with an agent"))

const get = Command.make("get", { ...taskFlags, save }, (input) =>
  Effect.flatMap(calls, ({ runGet }) => runGet(input))
).pipe(Command.withDescription("Show a task"))

const list = Command.make("list", listFlags, (input) =>
  Effect.flatMap(calls, ({ runList }) => runList(input))
).pipe(Command.withDescription("List an agent's tasks, newest first"))

const watch = Command.make("watch", { ...taskFlags, save }, (input) =>
  Effect.flatMap(calls, ({ runWatch }) => runWatch(input))
).pipe(Command.withDescription("Follow a task until it ends or asks a question"))

const cancel = Command.make("cancel", taskFlags, (input) =>
  Effect.flatMap(calls, ({ runCancel }) => runCancel(input))
).pipe(Command.withDescription("Cancel a task"))

export const commands = [card, send, stream, chat, get, list, watch, cancel] as const
