package catalog

// IsUnread reports whether the catalog may have entries and none has been read.
func (c *Catalog) IsUnread() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.behind != nil && len(c.table.byName) == 0
}
