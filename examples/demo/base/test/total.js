const assert = require('node:assert')
const { total } = require('..')

describe('total', () => {
  it('adds mixed units', () => assert.equal(total(['1h', '30m']), 5_400_000))
  it('is zero for nothing', () => assert.equal(total([]), 0))
})
