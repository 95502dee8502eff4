import { randomUUID } from "node:crypto"

/** A UUIDv7. Ids that rise with time keep a store's inserts at the end of its indexes. */
export const timeOrderedId = (millis: number) => {
  const time = Math.floor(millis).toString(16).padStart(12, "0")
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`
}
