/** Anonymous callers on an open network share one owner, so all that keeps them apart is ids that cannot be guessed. */
import { anonymous, type Caller } from "./caller.ts"

/** The mark is an attribute so that it enters the log, and reaches the turn on whichever node runs it. */
export const stranger: Caller = { ...anonymous, attributes: { stranger: true } }

export const isStranger = ({ subject, attributes }: Omit<Caller, "tenants">) =>
  subject === "" && attributes?.stranger === true

const randomUuid = /[\da-f]{8}-[\da-f]{4}-[47][\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}/i

/** Two strangers who both chose `chat-1` must not be given each other's conversation. */
export const mayReadContext = (caller: Omit<Caller, "tenants">, contextId: string) =>
  !isStranger(caller) || randomUuid.test(contextId)
