displayName: xssguard
type: middleware
import: xssguard
summary: Asks xssguard's decision service about each request.
testData: {}
