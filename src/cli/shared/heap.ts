/** What a command, which has its process to itself, tells V8 of the work to come. The library sets nothing. */
import { setFlagsFromString } from "node:v8"

/** V8 takes the requests or the batch in hand for a sign of long-lived data, and from then on makes their like old. */
export const expectShortLives = () => setFlagsFromString("--no-allocation-site-pretenuring")

/** Nothing of a batch outlives it, so this also pins the young generation, of threads started later too. */
export const keepHeapSmall = () => {
  expectShortLives()
  setFlagsFromString("--semi-space-growth-factor=1 --min-semi-space-size=8")
}
