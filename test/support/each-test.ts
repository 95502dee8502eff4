import { beforeEach } from "vitest"
import { sharedCardCache } from "../../src/transports/client/card-cache.ts"

// Test files share a process, and a new server may get the port of an earlier one whose card is still fresh.
beforeEach(() => sharedCardCache.clear())
