/** The commands that call an agent. */
import * as Command from "effect/cli/Command"
import { lazily, toggle } from "../shared/flags.ts"
import { agentFlags, listFlags, messageFlags, save, taskFlags, threadFlags } from "./flags.ts"

const calls = () => import("./run-calls.ts")

const card = Command.make(
  "card",
  { ...agentFlags, extended: toggle("extended", "Get the card that a signed-in caller gets") },
  lazily(calls, ({ runCard }) => runCard)
).pipe(Command.withDescription("Show an agent's card"))

const send = Command.make(
  "send",
  { ...messageFlags, noWait: toggle("no-wait", "Print the task's id as soon as there is one") },
  lazily(calls, ({ runSend }) => runSend)
).pipe(Command.withDescription("Send a message to an agent and print its answer"))

const stream = Command.make(
  "stream",
  messageFlags,
  lazily(calls, ({ runStream }) => runStream)
).pipe(Command.withDescription("Send a message and print the answer as it comes"))

const chat = Command.make(
  "chat",
  { ...agentFlags, ...threadFlags, save },
  lazily(
    () => import("./run-chat.ts"),
    ({ runChat }) => runChat
  )
).pipe(Command.withDescription("Talk with an agent"))

const get = Command.make(
  "get",
  { ...taskFlags, save },
  lazily(calls, ({ runGet }) => runGet)
).pipe(Command.withDescription("Show a task"))

const list = Command.make(
  "list",
  listFlags,
  lazily(calls, ({ runList }) => runList)
).pipe(Command.withDescription("List an agent's tasks, newest first"))

const watch = Command.make(
  "watch",
  { ...taskFlags, save },
  lazily(calls, ({ runWatch }) => runWatch)
).pipe(Command.withDescription("Follow a task until it ends or asks a question"))

const cancel = Command.make(
  "cancel",
  taskFlags,
  lazily(calls, ({ runCancel }) => runCancel)
).pipe(Command.withDescription("Cancel a task"))

export const commands = [card, send, stream, chat, get, list, watch, cancel] as const
