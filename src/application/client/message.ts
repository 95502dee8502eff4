import { type Content, toParts } from "../../domain/protocol/content.ts"
import type { Message, SendMessageRequest } from "../../domain/protocol/index.ts"

/** A user's message with a fresh id. Give `taskId` to answer a task's question. */
export const userMessage = (content: Content, details?: Partial<Omit<Message, "parts">>): Message => ({
  ...details,
  messageId: details?.messageId ?? crypto.randomUUID(),
  role: details?.role ?? "ROLE_USER",
  parts: toParts(content)
})

export const sendRequestOf = (input: SendMessageRequest | Content): SendMessageRequest =>
  typeof input === "object" && "message" in input ? input : { message: userMessage(input) }
