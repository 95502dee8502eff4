/** The commands that call an agent. */
import * as Command from "effect/cli/Command"
import { toggle } from "../shared/flags.ts"
import { agentFlags, listFlags, messageFlags, save, taskFlags, threadFlags } from "./flags.ts"
import { runCancel, runCard, runGet, runList, runSend, runStream, runWatch } from "./run-calls.ts"
import { runChat } from "./run-chat.ts"

const card = Command.make(
  "card",
  { ...agentFlags, extended: toggle("extended", "Get the card that a signed-in caller gets") },
  runCard
).pipe(Command.withDescription("Show an agent's card"))

const send = Command.make(
  "send",
  { ...messageFlags, noWait: toggle("no-wait", "Print the task's id as soon as there is one") },
  runSend
).pipe(Command.withDescription("Send a message to an agent and print its answer"))

const stream = Command.make("stream", messageFlags, runStream).pipe(
  Command.withDescription("Send a message and print the answer as it comes")
)

const chat = Command.make("chat", { ...agentFlags, ...threadFlags, save }, runChat).pipe(
  Command.withDescription("Talk with an agent")
)

const get = Command.make("get", { ...taskFlags, save }, runGet).pipe(Command.withDescription("Show a task"))

const list = Command.make("list", listFlags, runList).pipe(
  Command.withDescription("List an agent's tasks, newest first")
)

const watch = Command.make("watch", { ...taskFlags, save }, runWatch).pipe(
  Command.withDescription("Follow a task until it ends or asks a question")
)

const cancel = Command.make("cancel", taskFlags, runCancel).pipe(Command.withDescription("Cancel a task"))

export const commands = [card, send, stream, chat, get, list, watch, cancel] as const
